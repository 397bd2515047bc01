// The fixes that would be saved, and what they make of each image.

import { Classes } from "./classes.js";
import { appliedLines, data, isStored, lookUp, objectTarget } from "./data.js";

export const ACTIONS = ["exclude", "relabel", "rename", "move", "keep"];
export const OPPOSITES = { exclude: "keep", keep: "exclude" };

export function keyOf({ action, target }) {
  return `${action} ${target}`;
}

export function isSameValue(one, other) {
  const text = (value) => JSON.stringify([value].flat());
  return text(one) === text(other);
}

// Of several lines for one action and target, the first counts.
export function firstOfEach(lines) {
  return [...Map.groupBy(lines, keyOf).values()].map(([first]) => first);
}

export const appliedKeys = new Set(appliedLines.map(keyOf));

// Such as a pattern or a folder, whose images the page cannot tell.
function isBroad({ target }) {
  return !lookUp(target).subject;
}

export class Choices {
  #fixes = new Map();
  #classes;
  #broadActions = new Set(appliedLines.filter(isBroad).map((line) => line.action));

  constructor(fixes) {
    for (const fix of fixes) this.add(fix);
  }

  [Symbol.iterator]() {
    return this.#fixes.values();
  }

  get classes() {
    this.#classes ??= new Classes(this);
    return this.#classes;
  }

  get(action, target) {
    return this.#fixes.get(keyOf({ action, target }));
  }

  includes({ action, target, value }) {
    const fix = this.get(action, target);
    return Boolean(fix) && isSameValue(fix.value, value);
  }

  add({ action, target, value = null }) {
    if (isBroad({ target })) this.#broadActions.add(action);
    if (action === "rename") this.#classes = undefined;
    this.remove(OPPOSITES[action], target);
    this.#fixes.set(keyOf({ action, target }), { action, target, value });
  }

  remove(action, target) {
    if (action === "rename") this.#classes = undefined;
    this.#fixes.delete(keyOf({ action, target }));
  }

  toggle(fix) {
    if (!this.includes(fix)) this.add(fix);
    else if (fix.action === "exclude") this.bringBack(fix.target);
    else this.remove(fix.action, fix.target);
  }

  // It is kept if the next draft, or a loaded pattern, could exclude it again.
  bringBack(target) {
    const wasDraftedOut = this.get("exclude", target) && drafted.get("exclude", target);
    const isLoadedPattern = (fix) =>
      fix.action === "exclude" && isBroad(fix) && !drafted.includes(fix);
    const needsKeep =
      wasDraftedOut || (this.#broadActions.has("exclude") && [...this].some(isLoadedPattern));
    this.remove("exclude", target);
    if (needsKeep && !isBroad({ target })) this.add({ action: "keep", target });
  }

  // For "relabel" and "move". The stored value needs no fix, unless another fix reaches the target.
  assign(action, target, value) {
    const { image, object, subject } = lookUp(target);
    const isAsStored = isSameValue(value, action === "move" ? subject.split : subject.labels);
    const isReached =
      this.#broadActions.has(action) ||
      (action === "relabel" && this.classes.undone.length > 0) ||
      [target, image.name].some((name) => appliedKeys.has(keyOf({ action, target: name }))) ||
      (object && this.get(action, image.name));
    if (isAsStored && !isReached) this.remove(action, target);
    else this.add({ action, target, value });
  }

  differenceFrom(base) {
    return {
      added: [...this].filter((fix) => !base.includes(fix)),
      removed: [...base].filter((fix) => !this.get(fix.action, fix.target)),
    };
  }

  equals(other) {
    const { added, removed } = this.differenceFrom(other);
    return added.length + removed.length === 0;
  }

  isExcluded(target) {
    const name = lookUp(target).image?.name;
    return Boolean(this.get("exclude", target) ?? (name && this.get("exclude", name)));
  }

  // As the next build will give them. `was` is known for what an earlier fix changed.
  labelsOf(target) {
    const { subject } = lookUp(target);
    const chosen = this.get("relabel", target)?.value;
    const isUndone =
      appliedKeys.has(keyOf({ action: "relabel", target })) ||
      this.classes.undone.some((line) => subject.was?.labels.includes(line.target));
    if (chosen === undefined && isUndone && subject.was) {
      return subject.was.labels.map((name) => this.classes.ofSource(name)).filter(Boolean);
    }
    return [chosen ?? subject.labels].flat().map((name) => this.classes.ofStored(name));
  }

  splitOf(target) {
    const { name, split, was } = lookUp(target).image;
    const isUndone = appliedKeys.has(keyOf({ action: "move", target: name }));
    return this.get("move", name)?.value ?? (isUndone && was ? was.split : split);
  }

  // An image's own labels, or the classes of its objects.
  classesIn(target) {
    const { image, object } = lookUp(target);
    if (object || image.objects.length === 0) return this.labelsOf(target);
    const targets = image.objects.map((found) => objectTarget(image, found));
    const left = targets.filter((name) => !this.get("exclude", name));
    return [...new Set(left.flatMap((name) => this.labelsOf(name)))];
  }

  remaining(targets) {
    return targets.filter((target) => isStored(target) && !this.isExcluded(target));
  }

  // `rule` is a check's `settled_by`.
  settles(rule, targets) {
    const left = this.remaining(targets);
    if (left.every((target) => this.get("keep", target))) return true;
    if (rule === "one left") return left.length === 1;
    if (rule === "one split") return new Set(left.map((name) => this.splitOf(name))).size === 1;
    if (rule === "one label") {
      const answers = left.map((name) => this.classesIn(name).toSorted().join("\n"));
      return new Set(answers.filter(Boolean)).size <= 1 && targets.every(isStored);
    }
    const relabels = left.map((target) => this.get("relabel", target));
    return relabels.every((fix) => fix && !drafted.includes(fix));
  }
}

// What `--draft-fixes` writes as active lines.
export const drafted = new Choices(firstOfEach(data.lines.filter((line) => line.is_sure)));
