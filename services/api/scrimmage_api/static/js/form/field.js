// One input, bound to one path of the job that is being written.

import { h } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { asText, isMapping, setAt, valueAt } from "../lib/paths.js";
import { select } from "../parts/layout.js";

const lines = (text) =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

/** Values that are written one to a line. */
const LISTS = {
  lines: { read: lines, write: (list) => list.join("\n") },
  pairs: {
    read: (text) =>
      Object.fromEntries(lines(text).map((line) => line.match(/([^=]*)=?(.*)/s).slice(1))),
    write: (pairs) =>
      Object.entries(pairs)
        .map((pair) => pair.join("="))
        .join("\n"),
  },
};

/** Left empty, a field is left out of the job, and the service fills in its default. */
export function field(job, about) {
  const { path, label = sentence(path.split(".").at(-1)), description = "" } = about;
  const id = `field-${path}`;
  const oninput = ({ target }) => {
    setAt(job, path, read(target.value, about.type));
    about.changed?.();
  };
  const attributes = {
    id,
    name: path,
    "data-key": id,
    "aria-describedby": `${id}-problem ${id}-help`,
    oninput,
  };
  const input = control(about, attributes, valueAt(job, path));
  const help = description.split("`").map((words, i) => (i % 2 ? h("code", words) : words));
  return h(
    ".field",
    { "data-path": path },
    h("label", { for: id, title: path }, label),
    about.beside ? h(".beside", input, about.beside) : input,
    h("p.problem", { id: `${id}-problem` }),
    h("small", { id: `${id}-help` }, help),
  );
}

function control(about, attributes, value) {
  if (about.type in LISTS) {
    const look = { rows: about.rows, placeholder: about.example, spellcheck: "false" };
    return h("textarea", { ...attributes, ...look }, value && LISTS[about.type].write(value));
  }
  if (["json", "list", "template"].includes(about.type)) {
    const look = { rows: about.rows ?? 2, placeholder: about.example, spellcheck: "false" };
    const text = Array.isArray(value)
      ? `[${value.map((each) => JSON.stringify(each)).join(",\n ")}]`
      : isMapping(value)
        ? JSON.stringify(value, null, 2)
        : value;
    return h("textarea.code", { ...attributes, ...look }, text);
  }
  const text = value == null ? "" : [value].flat().map(asText).join(", ");
  const fallback = about.default == null ? "" : asText(about.default);
  if (about.choices) return select(attributes, about.choices, text || fallback);
  if (about.enum || about.type === "boolean") {
    const choices = (about.enum ?? [true, false]).map((each) => [asText(each), asText(each)]);
    return select(attributes, fallback ? choices : [["", "default"], ...choices], text || fallback);
  }
  if (about.maxLength > 1000) return h("textarea", { ...attributes, rows: 2 }, text);
  const list = about.suggestions && `${attributes.id}-suggestions`;
  const input = h("input", {
    ...attributes,
    list,
    value: text,
    placeholder: fallback,
    autocomplete: "off",
    spellcheck: "false",
  });
  return [
    input,
    list &&
      h(
        "datalist",
        { id: list },
        about.suggestions.map((value) => h("option", { value })),
      ),
  ];
}

/** Text that has one stays in the job as it was typed, so that a redraw doesn't lose it. */
export function jsonProblem(text, type = "json") {
  try {
    if (type === "list")
      return Array.isArray(JSON.parse(text)) ? null : "It should be a JSON list, in brackets.";
    return isMapping(JSON.parse(text)) ? null : "It should be a JSON object, in braces.";
  } catch (error) {
    return `It isn't valid JSON: ${error.message}`;
  }
}

/** What isn't a number is sent as it was typed, and the service says what is wrong with it. */
function read(text, type) {
  if (!text.trim()) return undefined;
  if (type in LISTS) return LISTS[type].read(text);
  if (["json", "list"].includes(type)) return jsonProblem(text, type) ? text : JSON.parse(text);
  if (type === "boolean") return text === "true";
  const isNumber = ["integer", "number"].includes(type) && Number.isFinite(Number(text));
  return isNumber ? Number(text) : text;
}
