// What the classes become with the chosen renames. A build renames the source's classes once,
// while the page holds the stored ones, which the earlier renames gave.

import { appliedLines, data } from "./data.js";

const earlierRenames = appliedLines.filter(
  (line) => line.action === "rename" && mayBeInSource(line.target),
);
const draftedMerges = data.lines.filter((line) => line.check === "similar_classes");

export function mayBeInSource(name) {
  return data.source_classes?.includes(name) ?? true;
}

export class Classes {
  #becomes = new Map();
  #renamed;

  constructor(choices) {
    const active = earlierRenames.filter((line) => choices.includes(line));
    this.#renamed = new Map(active.map((line) => [line.target, line.value]));
    this.merges = draftedMerges.filter((line) => choices.includes(line));
    this.undone = earlierRenames.filter((line) => !choices.includes(line));
    const given = new Set([...active, ...this.merges].map((line) => line.value));
    const lapsed = this.undone.filter((line) => line.value && !given.has(line.value));
    // Without the source's classes, nothing tells whether these still exist.
    this.doubtful = data.source_classes ? [] : lapsed.map((line) => line.value);
    for (const { target, value } of lapsed) {
      if (!mayBeInSource(value)) this.#becomes.set(value, target);
    }
    for (const { target, value } of this.merges) this.#becomes.set(target, value);
    const names = [...data.classes, ...this.undone.map((line) => line.target)];
    this.offered = [...new Set(names.map((name) => this.ofStored(name)))];
  }

  ofStored(name) {
    let found = name;
    for (let step = 0; step < this.#becomes.size; step++) found = this.#becomes.get(found) ?? found;
    return found;
  }

  // Null if the class is dropped.
  ofSource(name) {
    const renamed = this.#renamed.has(name) ? this.#renamed.get(name) : name;
    return renamed && this.ofStored(renamed);
  }
}
