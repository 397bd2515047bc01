// Saves the choices as a file, and loads them from one.

import { drafted, keyOf, OPPOSITES } from "./choices.js";
import { data, images, lookUp } from "./data.js";
import { counted, html, printable } from "./dom.js";
import { parseFixes } from "./fixes_parser.js";
import { fixesText, objectionTo } from "./fixes_text.js";
import { loadedSection } from "./sections.js";
import { change, markSaved, say, session } from "./session.js";

const MOST_FILE_BYTES = 20e6;

export async function save() {
  // A number that is still being typed counts once its field loses the focus.
  const focused = document.activeElement;
  focused.blur();
  focused.focus({ preventScroll: true });
  const objection = objectionTo(session.choices);
  if (objection) return say(printable(`Not saved: ${objection}`));
  const file = new Blob([await fixesText(session.choices)], { type: "application/yaml" });
  html("a", { href: URL.createObjectURL(file), download: "fixes.yaml" }).click();
  markSaved(`Saved to your downloads. Now build with ${data.fixes_option}.`);
}

// As `build/fixes/matching.py` compares names.
function plain(name) {
  return name.normalize().replaceAll("\\", "/").replace(/^\.\//, "");
}

function withStoredNames(fixes) {
  const stored = new Map([...images.keys()].map((name) => [plain(name), name]));
  return fixes.map((fix) => {
    const isKnown = drafted.get(fix.action, fix.target) ?? lookUp(fix.target).subject;
    if (isKnown || fix.action === "rename") return fix;
    const [, name, object] = fix.target.match(/^(.*?)((?:#object\d+)?)$/s);
    return stored.has(plain(name)) ? { ...fix, target: stored.get(plain(name)) + object } : fix;
  });
}

function requireConsistent(fixes) {
  const values = new Map();
  for (const fix of fixes) {
    const value = JSON.stringify(fix.value);
    const isOpposed = values.has(keyOf({ ...fix, action: OPPOSITES[fix.action] }));
    if (isOpposed || (values.get(keyOf(fix)) ?? value) !== value) {
      throw new SyntaxError(`it has two fixes for ${fix.target} that contradict each other.`);
    }
    values.set(keyOf(fix), value);
  }
}

async function textOf(file) {
  if (file.size > MOST_FILE_BYTES) throw new SyntaxError("it has more than 20 MB.");
  const bytes = new Uint8Array(await file.arrayBuffer());
  const encoding = { 255: "utf-16le", 254: "utf-16be" }[bytes[0]] ?? "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    throw new SyntaxError("it is not text in UTF-8.");
  }
}

// A build adds such a class, or refuses it if it looks like a typing slip.
function unknownClassNote(fixes) {
  const renamed = fixes.filter((fix) => fix.action === "rename").map((fix) => fix.value);
  const known = new Set([...data.classes, ...(data.source_classes ?? []), ...renamed]);
  const labels = fixes.filter((fix) => fix.action === "relabel").flatMap((fix) => fix.value);
  const unknown = data.editor !== "numbers" && labels.find((name) => !known.has(name));
  return unknown ? printable(` Check its label ${unknown}, which is no class here.`) : "";
}

export async function load(file) {
  let text;
  let fixes;
  try {
    text = await textOf(file);
    fixes = withStoredNames(parseFixes(text));
    requireConsistent(fixes);
  } catch (error) {
    return say(printable(`${file.name} was not loaded: ${error.message}`));
  }
  // A draft or a saved page holds every fix, so what it lacks was taken out on purpose.
  const named = new Set(fixes.map(keyOf));
  const isTakenOut = (fix) => !named.has(keyOf(fix)) && session.choices.includes(fix);
  const takenOut = text.startsWith(data.seal) ? [...drafted].filter(isTakenOut) : [];
  const without = ` It leaves out ${takenOut.length} of the draft's, which are now off.`;
  const loaded = `Loaded ${counted(fixes.length, "fix", "fixes")} from ${printable(file.name)}.`;
  await change(
    (choices) => {
      for (const { action, target } of takenOut) choices.remove(action, target);
      for (const fix of fixes) choices.add(fix);
    },
    loaded + (takenOut.length ? without : "") + unknownClassNote(fixes),
  );
  document.getElementById("loaded").replaceWith(loadedSection());
}
