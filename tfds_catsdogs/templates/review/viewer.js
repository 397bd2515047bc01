// Shows one image as large as the window allows, with a row of controls for each of its objects.

import { caption, markedByChoices } from "./cards.js";
import { controls } from "./controls.js";
import { lookUp, objectTarget } from "./data.js";
import { button, html } from "./dom.js";
import { picture } from "./picture.js";

const viewer = document.getElementById("viewer");

function markObject(object) {
  for (const element of viewer.querySelectorAll("[data-number]")) {
    element.classList.toggle("marked", element.dataset.number === String(object.number));
  }
}

function focusObject(object) {
  viewer.querySelector(`li[data-number="${object.number}"] button`)?.focus();
}

function objectRow(image, object) {
  const target = objectTarget(image, object);
  const mark = () => markObject(object);
  const row = html(
    "li",
    { "data-number": object.number, "data-target": target, onfocusin: mark, onpointerenter: mark },
    html("b", {}, String(object.number)),
    object.is_stored ? controls(target) : html("span", { class: "quiet" }, "not in the dataset"),
  );
  return markedByChoices(row, target);
}

export function openViewer(target, finding) {
  const { image, object } = lookUp(target);
  if (!image) return;
  const stage = html("div", { class: "stage" }, picture(image, object, focusObject));
  const isAnnotated = image.objects.length > 0 || image.layers.length > 1;
  const onchange = (event) => stage.classList.toggle("bare", !event.target.checked);
  const panel = html(
    "div",
    { class: "panel", "data-target": image.name },
    button("Close", () => viewer.close(), { class: "close" }),
    html("p", {}, caption(image.name)),
    finding && html("p", {}, object ? `Object ${object.number}: ${finding}` : finding),
    image.is_stored && controls(image.name),
    isAnnotated &&
      html("label", {}, html("input", { type: "checkbox", checked: "", onchange }), "Annotations"),
    html("ul", {}, image.is_stored ? image.objects.map((found) => objectRow(image, found)) : []),
  );
  viewer.replaceChildren(stage, panel);
  if (!viewer.open) viewer.showModal();
  panel.querySelector(".close").focus();
  if (object) focusObject(object);
}

viewer.addEventListener("close", () => viewer.open || viewer.replaceChildren());
viewer.addEventListener("click", (event) => event.target === viewer && viewer.close());
