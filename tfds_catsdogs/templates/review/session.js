// The current choices. Every change passes through here, so each is checked, kept and can be undone.

import { Choices, drafted } from "./choices.js";
import { data, isStored } from "./data.js";
import { counted, printable, refreshAll } from "./dom.js";
import { recall, remember, STORAGE_KEY } from "./storage.js";

const MOST_UNDOS = 100;

export const session = { ...recall(), history: [], message: "" };
session.isRemembered = remember(session.choices, session.isSaved);
if (!session.choices.equals(drafted)) session.message = "Your earlier choices are restored.";

export function say(message) {
  session.message = message;
  refreshAll();
}

function adopt(choices, isSaved, message) {
  Object.assign(session, { choices, isSaved, isRemembered: remember(choices, isSaved) });
  say(message);
}

function losesAllCopies(choices, group) {
  return group.some(isStored) && choices.remaining(group).length === 0;
}

function userAgrees(question) {
  const dialog = document.getElementById("question");
  document.getElementById("asked").textContent = question;
  dialog.returnValue = "no";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

// `edit` changes a copy of the choices.
export async function change(edit, message = "") {
  const before = session.choices;
  const after = new Choices(before);
  edit(after);
  const lost = data.copies.filter((g) => losesAllCopies(after, g) && !losesAllCopies(before, g));
  const names = [...new Set(lost.map((group) => printable(group[0])))];
  const others = names.length > 1 ? ` and of ${counted(names.length - 1, "other image")}` : "";
  if (lost.length && !(await userAgrees(`This excludes every copy of ${names[0]}${others}.`))) {
    say("");
  } else if (after.equals(before)) {
    say(message && "That changes nothing.");
  } else {
    session.history = [...session.history.slice(1 - MOST_UNDOS), before];
    adopt(after, false, message);
  }
}

export function undo() {
  if (session.history.length) adopt(session.history.pop(), false, "Undone.");
}

export function markSaved(message) {
  adopt(session.choices, true, message);
}

// The same page in another tab.
addEventListener("storage", ({ key }) => {
  if (key !== STORAGE_KEY) return;
  Object.assign(session, recall(), { history: [] });
  say("");
});

addEventListener("beforeunload", (event) => {
  document.activeElement.blur(); // So that a number that is being typed counts.
  if (!(session.isSaved || session.isRemembered)) event.preventDefault();
});
