// From what is typed in a field to the job's value, and back. Text that can't be read stays in the
// job as it was typed, so that nothing is lost and the mistake can be named.

import { asText, isMapping } from "../lib/paths.js";

export const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

const parts = (text, separator) =>
  text
    .split(separator)
    .map((part) => part.trim())
    .filter(Boolean);

function jsonOr(text, otherwise) {
  try {
    return JSON.parse(text);
  } catch {
    return otherwise;
  }
}

const number = { read: (text) => (Number.isFinite(Number(text)) ? Number(text) : text) };

/** `write` gives nothing for a value of another shape, which is then shown as JSON. */
const TYPES = {
  integer: number,
  number,
  any: { read: (text) => jsonOr(text, text) },
  /** JSON, `[a, b]` as in YAML, or just `1, 2`. */
  array: {
    read(text, { items, takesText }) {
      const list = jsonOr(text);
      if (Array.isArray(list)) return list;
      const inner = text.trim().replace(/^\[(.*,.*)\]$/, "$1");
      if (inner.startsWith("[") || (takesText && inner === text.trim())) return text;
      const words = parts(inner, ",");
      if (items?.type === "string") return words.map((word) => word.replace(/^"(.*)"$/, "$1"));
      return jsonOr(`[${inner}]`) ?? words.map((word) => jsonOr(word, word));
    },
    write: (list) =>
      Array.isArray(list) && `[${list.map((each) => JSON.stringify(each)).join(", ")}]`,
  },
  lines: {
    read: (text) => parts(text, "\n"),
    write: (list) => Array.isArray(list) && list.map(asText).join("\n"),
  },
  pairs: {
    read: (text) =>
      Object.fromEntries(parts(text, "\n").map((line) => line.match(/([^=]*)=?(.*)/s).slice(1))),
    write: (pairs) =>
      isMapping(pairs) &&
      Object.entries(pairs)
        .map(([key, value]) => `${key}=${asText(value)}`)
        .join("\n"),
  },
  object: {
    read: (text) => (jsonProblem(text, "object") ? text : JSON.parse(text)),
    write: (value) => isMapping(value) && JSON.stringify(value, null, 2),
  },
  /** Of objects, one to a line. */
  list: {
    read: (text) => (jsonProblem(text, "list") ? text : JSON.parse(text)),
    write: (list) =>
      Array.isArray(list) && `[${list.map((each) => JSON.stringify(each)).join(",\n ")}]`,
  },
};

/** Left empty, a field is left out of the job, and the service fills in its default. */
export const read = (text, about) =>
  text.trim() ? (TYPES[about.type]?.read ?? String)(text, about) : undefined;

export function write(value, { type }) {
  const text = value == null ? "" : (TYPES[type]?.write?.(value) ?? false);
  return text === false ? asText(value) : text;
}

/** What is wrong with the text of a field that takes JSON, if it is one and anything is. */
export function jsonProblem(text, type) {
  if (!["object", "list"].includes(type)) return null;
  try {
    if (type === "list")
      return Array.isArray(JSON.parse(text)) ? null : "It should be a JSON list, in brackets.";
    return isMapping(JSON.parse(text)) ? null : "It should be a JSON object, in braces.";
  } catch (error) {
    return `It isn't valid JSON: ${error.message}`;
  }
}
