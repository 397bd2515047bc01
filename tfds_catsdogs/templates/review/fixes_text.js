// Writes the choices as a fixes file. Untouched, they give the bytes that `drafting.py` writes.

import {
  ACTIONS,
  appliedKeys,
  Choices,
  drafted,
  firstOfEach,
  keyOf,
  OPPOSITES,
} from "./choices.js";
import { mayBeInSource } from "./classes.js";
import { data, images } from "./data.js";
import { unicodeEscape } from "./dom.js";

const CHOSEN = "chosen in the page";
const SEAL_OF_CHOICES = 2;

function quoted(value) {
  if (Array.isArray(value)) return `[${value.map(quoted).join(", ")}]`;
  const refused = /[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufeff\ufffe\uffff]/g;
  return JSON.stringify(value).replace(refused, unicodeEscape);
}

function row({ action, target, value }, reason, mark = "") {
  const entry = action in OPPOSITES ? `- ${quoted(target)}` : `${quoted(target)}: ${quoted(value)}`;
  return `  ${mark}${entry}  # ${reason}`;
}

function body(choices) {
  const lines = firstOfEach(data.lines);
  const inDraft = new Set(lines.map(keyOf));
  const rows = [];
  for (const action of ACTIONS) {
    rows.push(`\n${action}:`);
    for (const line of lines.filter((one) => one.action === action)) {
      const fix = choices.get(action, line.target);
      const isSettled = choices.get("exclude", line.target) ?? choices.get("keep", line.target);
      if (fix) rows.push(row(fix, choices.includes(line) ? line.reason : CHOSEN));
      else if (!appliedKeys.has(keyOf(line)) && (action === "rename" || !isSettled)) {
        rows.push(row(line, line.reason, "# "));
      }
    }
    for (const fix of choices) {
      if (fix.action === action && !inDraft.has(keyOf(fix))) rows.push(row(fix, CHOSEN));
    }
  }
  return `${data.heading}${rows.join("\n")}\n`;
}

// Each fix must name the class that remains after the merges and the undone renames.
function withFinalClasses(choices) {
  const finalClass = (name) => choices.classes.ofStored(name);
  const result = new Choices(choices);
  for (const { action, target, value } of choices) {
    if (value && (action === "relabel" || action === "rename")) {
      const named = Array.isArray(value) ? value.map(finalClass) : finalClass(value);
      result.add({ action, target, value: named });
    }
  }
  for (const { target } of choices.classes.merges) {
    if (!mayBeInSource(target)) result.remove("rename", target);
  }
  return result;
}

// Why a build would refuse them, if it would.
export function objectionTo(choices) {
  const fixes = [...choices];
  const excluded = fixes.filter((f) => f.action === "exclude" && images.get(f.target)?.is_stored);
  if (excluded.length === data.image_count) return "every image is excluded. Keep at least one.";
  for (const { target, value } of fixes.filter((fix) => fix.action === "relabel")) {
    const dropped = [value].flat().find((name) => choices.get("rename", name)?.value === null);
    const doubtful = [value].flat().find((name) => choices.classes.doubtful.includes(name));
    if (doubtful) {
      return (
        `${target} is relabelled as ${doubtful}, which may exist only through a rename that you ` +
        "undid. Restore that fix, or choose this label after the next build."
      );
    }
    if (dropped && !data.classes.includes(dropped)) {
      return `${target} is relabelled as ${dropped}, but that class is dropped.`;
    }
  }
}

export async function fixesText(choices) {
  const text = body(withFinalClasses(choices));
  if (choices.equals(drafted)) return `${data.first_line}\n${text}`;
  // A page served over plain HTTP cannot hash. Its file then counts as edited, which is safe.
  const digest = await crypto.subtle?.digest("SHA-256", new TextEncoder().encode(text));
  const bytes = [...new Uint8Array(digest ?? 8).slice(0, 8)];
  const seal = bytes.map((byte) => byte.toString(16).padStart(2, "0")).join("");
  return `${data.seal}${seal} ${SEAL_OF_CHOICES}\n${text}`;
}
