// Builds the page, and connects the toolbar and the keyboard.

import { data } from "./data.js";
import { button, html, live, liveText } from "./dom.js";
import { load, save } from "./saving.js";
import { loadedSection, progress, sectionElement } from "./sections.js";
import { session, undo } from "./session.js";
import { openViewer } from "./viewer.js";

const byId = (id) => document.getElementById(id);

// A link to "#leaks" would load a notebook's own page into the frame.
function contentsItem(section) {
  const goTo = () => {
    byId(section.key).scrollIntoView();
    byId(section.key).querySelector("h2").focus({ preventScroll: true });
  };
  const count = (section.entries.length + section.unlisted).toLocaleString("en");
  return html(
    "li",
    {},
    button(`${section.title}: ${count}`, goTo, { class: "link" }),
    section.to_fix && ` ${section.to_fix}. `,
    liveText("span", { class: "quiet" }, () => progress([section])),
  );
}

function status() {
  const unsaved = session.isRemembered ? "Not saved yet" : "Not saved, and a reload would lose it";
  const state = [progress(data.sections), !session.isSaved && unsaved].filter(Boolean);
  return [...state.map((part) => `${part}.`), session.message].join(" ");
}

// The image of the card that has the focus, or that the viewer shows.
let currentStop;

function step(by) {
  const viewer = byId("viewer");
  const selector = viewer.open ? ".picture" : ".stop:enabled";
  const stops = [...byId("sections").querySelectorAll(selector)].filter((s) => s.checkVisibility());
  const from = viewer.open ? currentStop : document.activeElement;
  const own = from.closest(".card")?.querySelector(".stop") ?? from;
  const side = by > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const beyond = stops.filter((stop) => own.compareDocumentPosition(stop) & side);
  const stop = beyond.at(by > 0 ? 0 : -1);
  if (stop && viewer.open) enlarge(stop);
  else if (stop) {
    stop.focus({ preventScroll: true });
    (stop.closest(".card") ?? stop).scrollIntoView({ block: "nearest" });
  }
}

function enlarge(stop) {
  currentStop = stop;
  const finding = stop.closest(".entry").querySelector(".text")?.textContent;
  openViewer(stop.closest(".card").dataset.target, finding);
}

function onKey(event) {
  const key = event.key.toLowerCase();
  const isTyping = event.target.matches("input:not([type=checkbox])");
  const isCommand = event.ctrlKey || event.metaKey;
  if (byId("question").open || event.altKey) return;
  if (isCommand && key === "s") save();
  else if (isCommand && key === "z" && !event.shiftKey && !isTyping) undo();
  else if (isCommand || isTyping || event.target.matches("select")) return;
  else if (key === "arrowright" || key === "arrowleft") step(key === "arrowright" ? 1 : -1);
  else if (["k", "x", "a"].includes(key)) {
    event.target.closest("[data-target]")?.querySelector(`[data-key=${key}]`)?.click();
  } else return;
  event.preventDefault();
}

const hasFindings = data.sections.some((section) => section.settled_by);
const inContents = data.sections.filter((section) => section.key !== "sample");
byId("contents").append(...inContents.map(contentsItem));
if (!hasFindings) byId("contents").before(html("p", {}, "Nothing was found to review."));
byId("sections").append(...data.sections.map(sectionElement));
byId("sample").before(loadedSection());
byId("sections").addEventListener("click", ({ target }) => {
  if (target.closest(".picture")) enlarge(target.closest(".picture"));
});
byId("viewer").addEventListener("close", () => currentStop.focus());
live(byId("status"), (element) => {
  element.textContent = status();
});
live(byId("undo"), (element) => element.setAttribute("aria-disabled", !session.history.length));
byId("save").addEventListener("click", save);
byId("undo").addEventListener("click", undo);
byId("load").addEventListener("click", () => byId("file").click());
byId("file").addEventListener("change", async ({ target }) => {
  if (target.files.length) await load(target.files[0]);
  target.value = "";
});
addEventListener("keydown", onKey);
