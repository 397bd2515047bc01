// Keeps the choices in the browser, as their difference from the draft.

import { Choices, drafted } from "./choices.js";
import { data } from "./data.js";

const OF_DATASET = `tfds-catsdogs ${data.source_id} `;
export const STORAGE_KEY = OF_DATASET + data.build_id;

// False where the browser keeps nothing, as in a sandboxed frame, or has no room left.
export function remember(choices, isSaved) {
  try {
    const record = { ...choices.differenceFrom(drafted), isSaved };
    localStorage.setItem(STORAGE_KEY, JSON.stringify(record));
    return true;
  } catch {
    return false;
  }
}

// Unsaved choices outlive a rebuild, also one with the fixes that were saved before them.
function inherited() {
  const found = { added: [], removed: [], isSaved: true };
  for (const key of Object.keys(localStorage).filter((name) => name.startsWith(OF_DATASET))) {
    const record = JSON.parse(localStorage.getItem(key));
    if (record.isSaved || record.isInherited) continue;
    found.added = [...found.added, ...record.added];
    found.removed = [...found.removed, ...record.removed];
    found.isSaved = false;
    localStorage.setItem(key, JSON.stringify({ ...record, isInherited: true }));
  }
  return found;
}

export function recall() {
  const choices = new Choices(drafted);
  try {
    const { added, removed, isSaved } =
      JSON.parse(localStorage.getItem(STORAGE_KEY)) ?? inherited();
    for (const { action, target } of removed) choices.remove(action, target);
    for (const fix of added) choices.add(fix);
    return { choices, isSaved };
  } catch {
    return { choices, isSaved: true };
  }
}
