// What `reporting/review/page.py` wrote into the page.
//
// An image has `name`, `is_stored`, `split`, `labels`, `size` (height and width), `layers` (the
// URLs of its pixels and its masks), `keypoints` and `objects`. An object has `number`, `labels`,
// `outline` and `is_stored`. Either may have `was`, which is what the source says.

export const data = JSON.parse(document.getElementById("data").textContent);
export const images = new Map(data.images.map((image) => [image.name, image]));
export const appliedLines = data.lines.slice(0, data.applied_count);
const draftedByTarget = Map.groupBy(data.lines.slice(data.applied_count), (line) => line.target);

export function draftedFor(target) {
  return (draftedByTarget.get(target) ?? []).filter((line) => line.action !== "rename");
}

export function objectTarget(image, object) {
  return `${image.name}#object${object.number}`;
}

// `subject` is the object if the target names one, and otherwise the image.
export function lookUp(target) {
  if (images.has(target)) return { image: images.get(target), subject: images.get(target) };
  const [, name, number] = target.match(/^(.*)#object(\d+)$/s) ?? [];
  const image = images.get(name);
  const object = image?.objects.find((found) => found.number === Number(number));
  return object ? { image, object, subject: object } : {};
}

export function isStored(target) {
  return Boolean(lookUp(target).subject?.is_stored);
}

const colours = new Map(data.classes.map((name, id) => [name, data.colours[id]]));

export function colourOf(className) {
  return `rgb(${(colours.get(className) ?? [170, 170, 170]).join(" ")})`;
}
