// Lists a section's entries, a page at a time, so that thousands cost no more than thirty.

import { groupButtons, sectionButtons } from "./bulk.js";
import { card, fixInWords } from "./cards.js";
import { drafted, keyOf } from "./choices.js";
import { toggleButton } from "./controls.js";
import { data, isStored, lookUp } from "./data.js";
import { button, html, live, liveText } from "./dom.js";
import { change, session } from "./session.js";

const PER_PAGE = 30;
const CARDS_AT_FIRST = 24;

export function reviewable(section) {
  return section.settled_by ? section.entries.filter((entry) => entry.targets.length > 0) : [];
}

export function isSettled(section, entry) {
  return session.choices.settles(section.settled_by, entry.targets);
}

export function progress(sections) {
  const states = sections.flatMap((s) => reviewable(s).map((entry) => isSettled(s, entry)));
  const [done, all] = [states.filter(Boolean), states].map((l) => l.length.toLocaleString("en"));
  return states.length ? `${done} of ${all} settled` : "";
}

function factsOf(target) {
  const { image, subject } = lookUp(target);
  return subject ? [image.split, ...subject.labels] : [];
}

// The one image in another split or class is the one to look at.
function rarestFirst(targets) {
  const kinds = Map.groupBy(targets, (target) => factsOf(target).join("\n"));
  return [...kinds.values()].toSorted((one, other) => one.length - other.length).flat();
}

function cardsOf(section, { targets, examples }) {
  const names = [...(targets.length > 2 ? rarestFirst(targets) : targets), ...examples];
  const cards = (from, to) => names.slice(from, to).map((name) => card(name, section.key));
  const row = html("div", { class: "cards" }, cards(0, CARDS_AT_FIRST));
  if (names.length > CARDS_AT_FIRST) {
    const showAll = ({ target }) => {
      const rest = cards(CARDS_AT_FIRST);
      target.replaceWith(...rest);
      rest[0].querySelector(".stop").focus();
    };
    row.append(button(`Show all ${names.length}`, showAll, { class: "stop" }));
  }
  return names.length > 0 && row;
}

function fixButton(fix) {
  if (fix.check === "similar_classes") return toggleButton(`Accept: ${fixInWords(fix, true)}`, fix);
  const element = button("", () => change((choices) => choices.toggle(fix)));
  return live(element, () => {
    const isActive = session.choices.includes(fix);
    element.textContent = isActive ? "Undo this fix" : "Restore this fix";
    element.classList.toggle("undone", !isActive);
  });
}

function entryElement(section, entry) {
  const fix = entry.fix ?? data.lines[entry.line];
  const isReviewable = section.settled_by && entry.targets.length > 0;
  const state = () => (isSettled(section, entry) ? "✓ Settled" : "Open");
  const cards = cardsOf(section, entry);
  const element = html(
    "li",
    { class: cards ? "entry" : "entry line" },
    html(
      "div",
      { class: "about" },
      isReviewable && liveText("b", { class: "state" }, state),
      entry.text && html("span", { class: "text" }, entry.text),
      fix && fixButton(fix),
      groupButtons(section, entry),
    ),
    cards,
  );
  if (!isReviewable) return element;
  return live(element, () => element.classList.toggle("settled", isSettled(section, entry)));
}

function matches(entry, words) {
  const names = [...entry.targets, ...entry.examples];
  const text = [entry.text, ...names, ...names.flatMap(factsOf)].join("\n").normalize();
  return text.toLowerCase().includes(words.normalize().toLowerCase());
}

function pagedList(section) {
  const list = html("ul", { class: "entries" });
  const search = html("input", { type: "search", placeholder: "Find", "aria-label": "Find" });
  const onlyOpen = html("input", { type: "checkbox" });
  const place = html("span", { class: "quiet" });
  const previous = button("Previous", () => turn(-1));
  const next = button("Next", () => turn(1), { class: "stop" });
  const pager = html("p", { class: "pager" }, previous, place, next);
  // Fixed until the search changes, so that an entry does not vanish when it is settled.
  let listed = [];
  let page = 0;

  function show() {
    const [from, to] = [page * PER_PAGE, Math.min(listed.length, (page + 1) * PER_PAGE)];
    list.replaceChildren(...listed.slice(from, to).map((entry) => entryElement(section, entry)));
    place.textContent = listed.length ? `${from + 1} to ${to} of ${listed.length}` : "None match.";
    previous.disabled = page === 0;
    next.disabled = to === listed.length;
    pager.hidden = listed.length === section.entries.length && listed.length <= PER_PAGE;
  }

  function turn(step) {
    page += step;
    show();
    list.closest("section").scrollIntoView();
    (list.querySelector(".stop") ?? pager.querySelector(":enabled")).focus();
  }

  function filter() {
    const isWanted = (entry) => !(onlyOpen.checked && isSettled(section, entry));
    listed = section.entries.filter((entry) => isWanted(entry) && matches(entry, search.value));
    page = 0;
    show();
  }

  search.addEventListener("input", filter);
  onlyOpen.addEventListener("change", filter);
  filter();
  const isLong = section.entries.length > PER_PAGE / 2;
  const tools = html(
    "p",
    { class: "tools" },
    sectionButtons(section, () => listed),
    isLong && search,
    isLong && reviewable(section).length > 0 && html("label", {}, onlyOpen, "Only open"),
  );
  return [tools, list, pager];
}

function withWholeFlags(text) {
  const parts = text.split(/(--[\w-]+)/);
  return parts.map((part) =>
    part.startsWith("--") ? html("span", { class: "flag" }, part) : part,
  );
}

export function sectionElement(section) {
  const count = (section.entries.length + section.unlisted).toLocaleString("en");
  const title = section.key === "sample" ? section.title : `${section.title} (${count})`;
  const toFix = section.to_fix && ` ${section.to_fix}, with the controls below.`;
  const parts = [
    html("p", {}, html("span", { class: "quiet" }, withWholeFlags(section.advice)), toFix),
    ...pagedList(section),
    section.unlisted > 0 && html("p", {}, `The JSON report lists ${section.unlisted} more.`),
  ];
  const heading = html("h2", { tabindex: -1 }, title);
  if (section.key !== "reviewed") return html("section", { id: section.key }, heading, parts);
  return html(
    "section",
    { id: section.key },
    heading,
    html("details", {}, html("summary", {}, "Show them"), parts),
  );
}

// The choices that no card or button shows, such as a loaded file's.
export function loadedSection() {
  function isShown(fix) {
    if (drafted.includes(fix)) return true;
    if (fix.action === "keep") return Boolean(lookUp(fix.target).subject);
    if (fix.action !== "rename") return isStored(fix.target);
    return data.lines.some((line) => keyOf(line) === keyOf(fix) && line.value === fix.value);
  }
  const entries = [...session.choices]
    .filter((fix) => !isShown(fix))
    .map((fix) => ({ text: fixInWords(fix, true), targets: [], examples: [], fix }));
  const advice = "This page has no images for them. They are saved with the rest.";
  const section = { key: "loaded", title: "Other choices", advice, entries, unlisted: 0 };
  return entries.length ? sectionElement(section) : html("section", { id: "loaded" });
}
