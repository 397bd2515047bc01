// One image or object of a finding, with its name, its controls and what the draft says of it.

import { isSameValue } from "./choices.js";
import { assign, controls } from "./controls.js";
import { colourOf, data, draftedFor, lookUp } from "./data.js";
import { button, counted, html, live, liveText, printable } from "./dom.js";
import { picture } from "./picture.js";
import { session } from "./session.js";

export function fixInWords({ action, target, value }, names = false) {
  const to = value === null ? "" : ` to ${[value].flat().join(", ") || "no label"}`;
  return printable(`${action}${names ? ` ${target}` : ""}${to}`);
}

// What differs from the source, or from the dataset where the source is not known.
function changesTo(target) {
  const { choices } = session;
  const { subject, object } = lookUp(target);
  const before = subject.was ?? subject;
  const words = [];
  if (choices.get("relabel", target) && !isSameValue(before.labels, choices.labelsOf(target))) {
    words.push(`was ${before.labels.join(", ") || "unlabelled"}`);
  }
  if (!object && before.split !== choices.splitOf(target)) words.push(`was in ${before.split}`);
  if (object && choices.isExcluded(target) && !choices.get("exclude", target)) {
    words.push("its image is excluded");
  }
  return printable(words.join("; "));
}

function legend(target) {
  const span = html("span", { class: "legend" });
  return live(span, () => {
    const key = (name) => html("span", { class: "key", style: `background: ${colourOf(name)}` });
    const names = session.choices.classesIn(target);
    span.replaceChildren(...names.map((name) => html("span", {}, key(name), printable(name))));
  });
}

export function caption(target) {
  const { image, object, subject } = lookUp(target);
  const name = html("span", { class: "name" }, printable(target));
  if (!subject) return name;
  const facts = [];
  if (object || !subject.is_stored) facts.push(image.split);
  if (!subject.is_stored) facts.push(subject.labels.join(", "), "not in the dataset");
  else if (!object) facts.push(`${image.size[1]} × ${image.size[0]}`);
  const objects = image.objects.filter((found) => found.is_stored).length;
  if (data.editor === "objects" && subject.is_stored && !object) {
    facts.push(counted(objects, "object"));
  }
  const hasLegend = !object && subject.is_stored && ["objects", "mask"].includes(data.editor);
  return [
    name,
    html("span", { class: "quiet" }, printable(facts.filter(Boolean).join(" · "))),
    hasLegend && legend(target),
    liveText("span", { class: "changed" }, () => changesTo(target)),
  ];
}

// Suggested exclusions need no button beside Exclude.
function draftNotes(target, check) {
  const note = (text) => liveText("span", { class: "quiet" }, text);
  return draftedFor(target).flatMap((line) => {
    if (line.is_sure) {
      return note(() => (session.choices.includes(line) ? `Drafted: ${line.reason}` : ""));
    }
    if (line.check !== check) return [];
    if (line.action === "relabel") {
      const accept = () => assign("relabel", target, line.value);
      return button(`Accept: ${fixInWords(line)}`, accept, { "data-key": "a" });
    }
    return check === "duplicates" ? note(() => `Suggested to exclude: ${line.reason}`) : [];
  });
}

export function markedByChoices(element, target) {
  return live(element, () => {
    element.classList.toggle("excluded", session.choices.isExcluded(target));
  });
}

export function card(target, check) {
  const { image, object, subject } = lookUp(target);
  const label = `Enlarge ${printable(target)}`;
  const figure = html(
    "figure",
    { class: "card", "data-target": target },
    html(
      "button",
      { type: "button", class: "picture stop", "aria-label": label },
      picture(image, object),
    ),
    html("figcaption", {}, caption(target)),
    subject?.is_stored ? [controls(target), ...draftNotes(target, check)] : [],
  );
  return markedByChoices(figure, target);
}
