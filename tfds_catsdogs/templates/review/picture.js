// Draws an image with its masks, boxes and keypoints.

import { colourOf, data, objectTarget } from "./data.js";
import { html, live, printable, svg } from "./dom.js";
import { session } from "./session.js";

const MOST_NUMBERS_ON_A_CARD = 30;

// A square around the object, with as much again of its surroundings.
function viewAround(object, width, height) {
  const xs = object.outline.map(([x]) => x * width);
  const ys = object.outline.map(([, y]) => y * height);
  const [left, right] = [Math.min(...xs), Math.max(...xs)];
  const [top, bottom] = [Math.min(...ys), Math.max(...ys)];
  const side = Math.max(2 * (right - left), 2 * (bottom - top), Math.max(width, height) / 6);
  const [across, down] = [Math.min(side, width), Math.min(side, height)];
  const start = (middle, length, whole) =>
    Math.max(0, Math.min(middle - length / 2, whole - length));
  return [
    start((left + right) / 2, across, width),
    start((top + bottom) / 2, down, height),
    across,
    down,
  ];
}

function extent({ outline: [[left, top], , [right, bottom]] }) {
  return Math.hypot(right - left, bottom - top);
}

function drawnObject(image, object, { textSize, hasNumber, isMarked, onPick, taken }) {
  const [height, width] = image.size;
  const target = objectTarget(image, object);
  const points = object.outline.map(([x, y]) => [x * width, y * height]);
  const [x, y] = points.reduce((highest, point) => (point[1] < highest[1] ? point : highest));
  const place = { x: Math.min(x, width - textSize), y: Math.max(textSize, y - textSize / 5) };
  const isNear = (other) => Math.hypot(other.x - place.x, other.y - place.y) < textSize;
  if (hasNumber) {
    while (taken.some(isNear)) place.x += 1.6 * textSize;
    taken.push(place);
  }
  const shape = svg(
    "g",
    { class: isMarked ? "object marked" : "object", onclick: () => onPick?.(object) },
    svg("polygon", { points: points.join(" ") }),
    hasNumber && svg("text", { ...place, "font-size": textSize }, String(object.number)),
  );
  shape.dataset.number = object.number;
  return live(shape, () => {
    const isGone = image.is_stored && !object.is_stored;
    shape.style.color = colourOf(session.choices.labelsOf(target)[0]);
    shape.classList.toggle("gone", isGone || Boolean(session.choices.get("exclude", target)));
  });
}

// A card shows a marked object closely. The viewer, which gives `onPick`, shows the whole image.
export function picture(image, marked, onPick) {
  if (!image?.layers.length) {
    const why = image?.is_stored ? "No room for this image in the page" : "Not in the dataset";
    return html("span", { class: "absent" }, why);
  }
  const [height, width] = image.size;
  const view = marked && !onPick ? viewAround(marked, width, height) : [0, 0, width, height];
  const textSize = Math.max(view[2], view[3]) / (onPick ? 48 : 14);
  const hasNumbers = Boolean(onPick) || (!marked && image.objects.length <= MOST_NUMBERS_ON_A_CARD);
  const [pixels, masks] = image.layers.map((href) =>
    svg("image", { href, width, height, preserveAspectRatio: "none" }),
  );
  // Small ones lie on top, so that each can be clicked.
  const largestFirst = image.objects.toSorted((one, other) => extent(other) - extent(one));
  const taken = []; // The places of the numbers so far, which must not cover each other.
  const objects = largestFirst.map((object) => {
    const isMarked = object === marked;
    return drawnObject(image, object, {
      textSize,
      hasNumber: hasNumbers || isMarked,
      isMarked,
      onPick,
      taken,
    });
  });
  const keypoints = image.keypoints.map(({ at: [x, y], label, is_hidden }) => {
    const fill = is_hidden ? "white" : colourOf(data.classes[label]);
    return svg("circle", { cx: x * width, cy: y * height, r: textSize / 4, fill });
  });
  return svg(
    "svg",
    { viewBox: view.join(" "), role: "img", "aria-label": printable(image.name) },
    pixels,
    svg("g", { class: "annotations" }, masks, objects, keypoints),
  );
}
