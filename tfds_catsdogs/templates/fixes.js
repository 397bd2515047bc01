"use strict";
const bar = document.getElementById("saving");
const classes = JSON.parse(bar.dataset.classes);
const applied = JSON.parse(bar.dataset.fixes);
const forms = [...document.querySelectorAll("form.choice")];
const chosen = new Map(); // By picture: "exclude", or the id of its new class.
const FEW_CLASSES = 100;

// JSON's strings are YAML's too, but for the characters that YAML takes as line breaks or refuses.
const quoted = (value) =>
  JSON.stringify(value).replace(
    /[\u007f-\u009f\u2028-\u202e\u2066-\u2069\ufeff\ufffe\uffff]/g,
    (character) => "\\u" + character.charCodeAt(0).toString(16).padStart(4, "0"),
  );

function fixesText() {
  const sections = { exclude: new Map(), relabel: new Map(), rename: new Map(), move: new Map() };
  for (const fix of applied) sections[fix.action].set(fix.target, fix.value);
  for (const [name, choice] of chosen) {
    if (choice === "exclude") sections.exclude.set(name, null);
    else sections.relabel.set(name, classes[choice]);
  }
  const lines = [];
  for (const [action, entries] of Object.entries(sections)) {
    if (entries.size) lines.push(action + ":");
    for (const [target, value] of entries) {
      const name = quoted(target);
      lines.push(action === "exclude" ? `  - ${name}` : `  ${name}: ${quoted(value)}`);
    }
  }
  return lines.join("\n") + "\n";
}

function offerClasses(select) {
  if (select.length === 1) classes.forEach((name, id) => select.add(new Option(name, id)));
}

// A picture may be flagged in several sections.
function showChoices() {
  for (const form of forms) {
    const choice = chosen.get(JSON.parse(form.dataset.name));
    const isRelabelled = typeof choice === "number";
    const select = form.querySelector("select");
    for (const radio of form.elements.fix) radio.checked = radio.value === (choice ?? "keep");
    if (select && isRelabelled) offerClasses(select);
    if (select) select.value = isRelabelled ? choice : "";
    form.parentElement.className = isRelabelled ? "relabelled" : choice ? "excluded" : "";
  }
  document.getElementById("chosen").textContent =
    `${chosen.size} chosen here` +
    (applied.length ? `, ${applied.length} from before` : "") +
    ". Then build with --fixes fixes.yaml.";
}

for (const form of forms) {
  const select = form.querySelector("select");
  if (select && classes.length <= FEW_CLASSES) offerClasses(select);
  for (const event of ["focus", "pointerdown"]) {
    select?.addEventListener(event, () => offerClasses(select));
  }
  form.addEventListener("change", ({ target }) => {
    const name = JSON.parse(form.dataset.name);
    if (target.value === "keep" || target.value === "") chosen.delete(name);
    else chosen.set(name, target === select ? Number(target.value) : "exclude");
    showChoices();
  });
}

document.getElementById("save").addEventListener("click", () => {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([fixesText()], { type: "application/yaml" }));
  link.download = "fixes.yaml";
  link.click();
});
showChoices();
