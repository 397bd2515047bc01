// Builds elements. Text is only ever appended as text, so no name can become markup.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  element.append(...children.flat().filter(Boolean));
  return element;
}

export function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function button(text, onclick, attributes = {}) {
  return html("button", { type: "button", onclick, ...attributes }, text);
}

const refreshers = new WeakMap();

// Calls `refresh` now and after each change of the choices. The element stays, and so does focus.
export function live(element, refresh) {
  refreshers.set(element, refresh);
  element.dataset.live = "";
  refresh(element);
  return element;
}

export function refreshAll() {
  for (const element of document.querySelectorAll("[data-live]")) refreshers.get(element)(element);
}

export function liveText(tag, attributes, text) {
  return live(html(tag, attributes), (element) => {
    element.textContent = text();
  });
}

export function counted(count, one, many = `${one}s`) {
  return `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
}

// Controls and direction marks in a name are spelled out, as in the terminal.
export function printable(text) {
  return text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, unicodeEscape);
}

export function unicodeEscape(character) {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}
