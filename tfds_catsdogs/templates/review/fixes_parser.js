// Reads a fixes file: JSON, or YAML without anchors, tags and texts of several lines. As in
// `source/fixes_file.py`, every name stays text.

import { ACTIONS, OPPOSITES } from "./choices.js";

const NULLS = ["~", "null", "Null", "NULL"];
const ESCAPES = {
  ...{ 0: "\0", a: "\x07", b: "\b", t: "\t", n: "\n", v: "\v", f: "\f", r: "\r", e: "\x1b" },
  ...{ N: "\x85", _: "\xa0", L: "\u2028", P: "\u2029", " ": " ", '"': '"', "/": "/", "\\": "\\" },
};
const PLAIN_START = /(?![-?:]\s|[\s#&*!|>%@`"'[\]{},])/.source;
const PLAIN = new RegExp(`${PLAIN_START}(?:(?!:\\s| #).)+`, "y");
const PLAIN_IN_BRACKETS = new RegExp(`${PLAIN_START}(?:(?!:[\\s,[\\]{}]| #|[,?[\\]{}]).)+`, "y");

// A node has its `line`, and `text`, `items` or `pairs`. An absent value has none of them.
class YamlReader {
  #text;
  #at = 0;
  #line = 1;
  #lineStart = 0;

  constructor(text) {
    this.#text = `${text.replace(/\r\n?/g, "\n")}\n`;
  }

  document() {
    this.#skip();
    this.#take(/---(?=\s)/y);
    const root = this.#block(-1);
    if (this.#column() >= 0) this.#refuse();
    return root;
  }

  #refuse() {
    throw new SyntaxError(
      `line ${this.#line} is not YAML that this page reads. Indent with spaces, and write each ` +
        "name on one line, in quotes.",
    );
  }

  #sees(pattern) {
    pattern.lastIndex = this.#at;
    return pattern.exec(this.#text);
  }

  #take(pattern) {
    const found = this.#sees(pattern);
    if (found) this.#at += found[0].length;
    return found;
  }

  #skip() {
    while (this.#take(/[ \t]*(?:#.*)?\n/y)) {
      this.#line += 1;
      this.#lineStart = this.#at;
    }
    this.#take(/[ \t]*/y);
  }

  // Of the next word, or -1 at the end.
  #column() {
    this.#skip();
    return this.#at < this.#text.length ? this.#at - this.#lineStart : -1;
  }

  #block(parent, mayBeListAtParent = false) {
    const column = this.#column();
    const line = this.#line;
    const isList = () => this.#column() === column && this.#sees(/-\s/y);
    if (column <= parent && !(mayBeListAtParent && column === parent && isList())) return { line };
    if (isList()) {
      const items = [];
      while (isList() && this.#take(/-/y)) items.push(this.#block(column));
      return { line, items };
    }
    let key = this.#inline(PLAIN);
    if (!this.#sees(/ *:\s/y)) return key;
    const pairs = [];
    while (key) {
      if (!this.#take(/ *:(?=\s) */y)) this.#refuse();
      const isBelow = this.#sees(/[#\n]/y);
      pairs.push([key, isBelow ? this.#block(column, true) : this.#inline(PLAIN)]);
      key = this.#column() === column && this.#inline(PLAIN);
    }
    return { line, pairs };
  }

  #inline(plain) {
    this.#skip();
    const line = this.#line;
    if (this.#take(/\[/y)) {
      return { line, items: this.#until(/]/y, () => this.#inline(PLAIN_IN_BRACKETS)) };
    }
    if (this.#take(/{/y)) return { line, pairs: this.#until(/}/y, () => this.#pair()) };
    const single = this.#take(/'((?:[^'\n]|'')*)'/y);
    if (single) return { line, text: single[1].replaceAll("''", "'") };
    const double = this.#take(/"((?:[^"\\\n]|\\.)*)"/y);
    if (double) return { line, text: this.#unescaped(double[1]) };
    const text = (this.#take(plain) ?? this.#refuse())[0].replace(/ +$/, "");
    return { line, text, isNull: NULLS.includes(text) };
  }

  #pair() {
    const key = this.#inline(PLAIN_IN_BRACKETS);
    this.#skip();
    if (!this.#take(/:/y)) this.#refuse();
    return [key, this.#inline(PLAIN_IN_BRACKETS)];
  }

  #until(end, read) {
    const found = [];
    for (this.#skip(); !this.#take(end); this.#skip()) {
      found.push(read());
      this.#skip();
      if (!this.#sees(end) && !this.#take(/,/y)) this.#refuse();
    }
    return found;
  }

  #unescaped(text) {
    return text.replace(/\\(x[\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8}|.)/g, (_, code) => {
      if (code.length === 1) return ESCAPES[code] ?? this.#refuse();
      return String.fromCodePoint(Number.parseInt(code.slice(1), 16));
    });
  }
}

function isAbsent(node) {
  return node.isNull || !(node.items || node.pairs || "text" in node);
}

function nameIn(node) {
  if (!node.text?.trim()) throw new SyntaxError(`line ${node.line} needs one name.`);
  return node.text;
}

function valueIn(action, node) {
  if (action === "relabel" && node.items) return node.items.map(nameIn);
  if (action === "rename" && node.isNull) return null;
  return nameIn(node.isNull ? { line: node.line } : node);
}

function fixesIn(action, entry) {
  if (action in OPPOSITES) return [{ action, target: nameIn(entry), value: null }];
  if (!entry.pairs) throw new SyntaxError(`line ${entry.line} needs a name, a colon and a value.`);
  return entry.pairs.map(([name, to]) => ({
    action,
    target: nameIn(name),
    value: valueIn(action, to),
  }));
}

export function parseFixes(text) {
  const root = new YamlReader(text).document();
  if (isAbsent(root)) return [];
  return (root.pairs ?? [[root]]).flatMap(([key, section]) => {
    if (!section || !ACTIONS.includes(key.text)) {
      throw new SyntaxError(`line ${key.line} should begin with one of ${ACTIONS.join(":, ")}:`);
    }
    if (isAbsent(section)) return [];
    return (section.items ?? [section]).flatMap((entry) => fixesIn(key.text, entry));
  });
}
