// Choices for many images at once. Only "Back to the draft" overrules a Keep.

import { drafted } from "./choices.js";
import { data, draftedFor, isStored, lookUp } from "./data.js";
import { button, html } from "./dom.js";
import { change } from "./session.js";

const ON_IMAGES = ["exclude", "relabel", "move", "keep"];
// Their suggestions are alternatives, of which at most one is right.
const EITHER_OR = ["label_conflicts", "likely_copies"];

function notKept(choices, targets) {
  return targets.filter((target) => isStored(target) && !choices.get("keep", target));
}

function suggestionsFor(target, section) {
  return draftedFor(target).filter((line) => line.check === section.key);
}

function acceptSuggestions(choices, targets, section) {
  if (choices.settles(section.settled_by, targets)) return;
  for (const target of notKept(choices, targets)) {
    for (const line of suggestionsFor(target, section)) choices.add(line);
  }
}

function exclude(choices, targets) {
  for (const target of notKept(choices, targets)) choices.add({ action: "exclude", target });
}

function excludeIfOpen(choices, targets, section) {
  if (!choices.settles(section.settled_by, targets)) exclude(choices, targets);
}

function cancelMoves(choices, targets) {
  for (const target of targets.filter(isStored)) {
    choices.assign("move", target, lookUp(target).image.split);
  }
}

// In place of the moves that were drafted to end the same leak.
function excludeInTrain(choices, targets) {
  const isInTrain = (target) => lookUp(target).image?.split === "train";
  const inTrain = notKept(choices, targets.filter(isInTrain));
  if (inTrain.length === 0 || choices.remaining(targets).every(isInTrain)) return;
  cancelMoves(choices, targets);
  exclude(choices, inTrain);
}

function keep(choices, targets) {
  for (const target of targets) choices.add({ action: "keep", target });
}

function keepIfOpen(choices, targets, section) {
  if (!choices.settles(section.settled_by, targets)) keep(choices, choices.remaining(targets));
}

function keepAsStored(choices, targets) {
  cancelMoves(choices, targets);
  keep(choices, targets.filter(isStored));
}

function reset(choices, targets) {
  for (const target of targets) {
    for (const action of ON_IMAGES) choices.remove(action, target);
    for (const action of ON_IMAGES) {
      if (drafted.get(action, target)) choices.add(drafted.get(action, target));
    }
  }
}

// `listed` gives the entries that the section's search and filter let through.
export function sectionButtons(section, listed) {
  const targets = section.entries.flatMap((entry) => entry.targets);
  if (!section.settled_by || targets.length === 0) return [];
  const offer = (text, act) =>
    button(text, () => {
      const edit = (choices) => {
        for (const entry of listed()) act(choices, entry.targets, section);
      };
      change(edit, `${text}: done. Undo takes it back.`);
    });
  const lines = targets.flatMap((target) => suggestionsFor(target, section));
  const isOfSplits = section.settled_by === "one split";
  const isSingly = section.settled_by === "each";
  const hasSuggestions = isSingly ? lines.some((l) => l.action === "relabel") : lines.length > 0;
  const inTrain = section.key === "leaks" ? "Exclude all training copies" : "Exclude all in train";
  return [
    hasSuggestions &&
      !isOfSplits &&
      !EITHER_OR.includes(section.key) &&
      offer("Accept all suggestions", acceptSuggestions),
    isOfSplits && offer(inTrain, excludeInTrain),
    isSingly && offer("Exclude all that are open", excludeIfOpen),
    offer("Keep all that are open", keepIfOpen),
    offer("Back to the draft", reset),
  ];
}

export function groupButtons(section, { targets }) {
  if (targets.length < 2 || !section.settled_by) return [];
  const offer = (text, act) => button(text, () => change((choices) => act(choices, targets)));
  const moveTo = (split) =>
    offer(split, (choices) => {
      for (const name of targets.filter(isStored)) {
        choices.assign("move", name, split);
        const isForLeak = draftedFor(name).some((line) => line.ends_leak);
        if (isForLeak) choices.bringBack(name);
      }
    });
  return [
    offer("Keep all as they are", keepAsStored),
    section.settled_by === "one split" && html("span", {}, "Move all to ", data.splits.map(moveTo)),
  ];
}
