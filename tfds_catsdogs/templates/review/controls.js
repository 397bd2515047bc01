// The buttons and editors for one image or object.

import { isSameValue } from "./choices.js";
import { data, lookUp } from "./data.js";
import { button, html, live, liveText, printable } from "./dom.js";
import { change, say, session } from "./session.js";

const FLOAT32_MAX = 3.4e38;

export function toggleButton(text, fix, attributes = {}) {
  const element = button(text, () => change((choices) => choices.toggle(fix)), attributes);
  return live(element, () => element.setAttribute("aria-pressed", session.choices.includes(fix)));
}

// Whoever gives an image a label or a split wants it in the dataset.
export function assign(action, target, value) {
  change((choices) => {
    choices.assign(action, target, value);
    choices.bringBack(target);
  });
}

// The options come on first use, since a page may have a thousand menus of a thousand classes.
function menu(label, options, current, choose) {
  const select = html("select", { "aria-label": label, onchange: () => choose(select.value) });
  let isUsed = false;
  function refresh() {
    const offered = isUsed ? options() : [];
    const values = offered.includes(current()) ? offered : [current(), ...offered];
    const shown = [...select.options].map((option) => option.value);
    if (!isSameValue(shown, values)) {
      select.replaceChildren(...values.map((v) => new Option(printable(v || "(unlabelled)"), v)));
    }
    select.value = current();
  }
  for (const event of ["focus", "pointerdown"]) {
    select.addEventListener(event, () => {
      isUsed = true;
      refresh();
    });
  }
  return live(select, refresh);
}

function classMenu(target) {
  const current = () => session.choices.labelsOf(target)[0] ?? "";
  const none = lookUp(target).subject.labels.length === 0 ? [""] : [];
  const options = () => [...none, ...session.choices.classes.offered];
  return menu("Class", options, current, (name) => {
    if (name) assign("relabel", target, name);
    else change((choices) => choices.remove("relabel", target));
  });
}

function tagList(target) {
  const current = () => [...new Set(session.choices.labelsOf(target))];
  function checkbox(name) {
    const box = html("input", { type: "checkbox" });
    box.addEventListener("change", () => {
      const tags = box.checked ? [...current(), name] : current().filter((tag) => tag !== name);
      const inOrder = (one, other) => data.classes.indexOf(one) - data.classes.indexOf(other);
      assign("relabel", target, tags.toSorted(inOrder));
    });
    live(box, () => {
      box.checked = current().includes(name);
    });
    return html("label", {}, box, printable(name));
  }
  const text = () => printable(current().join(", ")) || "(no tags)";
  const list = html("details", { class: "tags" }, liveText("summary", { title: "Tags" }, text));
  const boxes = list.appendChild(html("div"));
  list.addEventListener("toggle", () => {
    boxes.replaceChildren(...(list.open ? session.choices.classes.offered.map(checkbox) : []));
  });
  return list;
}

function numberFields(target) {
  const names = data.target_names.length ? data.target_names : ["Target"];
  const inputs = names.map(() => html("input", { type: "number", step: "any" }));
  function read() {
    const isNumber = (input) => Math.abs(input.valueAsNumber) < FLOAT32_MAX;
    const texts = inputs.map((input) => input.value);
    const wasUnlabelled = session.choices.labelsOf(target).length === 0;
    if (inputs.every(isNumber)) assign("relabel", target, texts.length > 1 ? texts : texts[0]);
    else if (!wasUnlabelled) say("That is no number, so the target stays as it was.");
  }
  return inputs.map((input, place) => {
    input.addEventListener("change", read);
    live(input, () => {
      input.value = session.choices.labelsOf(target)[place] ?? "";
    });
    return html("label", { class: "field" }, printable(names[place]), input);
  });
}

function splitMenu(target) {
  const current = () => session.choices.splitOf(target);
  return menu(
    "Split",
    () => data.splits,
    current,
    (split) => assign("move", target, split),
  );
}

const EDITORS = { class: classMenu, tags: tagList, numbers: numberFields };

export function controls(target) {
  const { object } = lookUp(target);
  const fix = (action) => ({ action, target, value: null });
  return html(
    "div",
    { class: "controls" },
    toggleButton("Keep", fix("keep"), { class: "keep", "data-key": "k" }),
    toggleButton("Exclude", fix("exclude"), { class: "exclude", "data-key": "x" }),
    object ? classMenu(target) : EDITORS[data.editor]?.(target),
    !object && splitMenu(target),
  );
}
