// Which field each of a job's problems belongs to, and the problems that only the form can see.

import { isUnder, valueAt } from "../lib/paths.js";
import { idOf } from "./field.js";
import { jsonProblem, same } from "./values.js";

/** Gives the messages by the id of their field, and those for which there is no field. */
export function place(problems, fields) {
  const [byField, unplaced] = [new Map(), []];
  for (const { field: path, message } of problems) {
    const about = fieldFor(path, fields);
    if (about) {
      const earlier = byField.get(idOf(about)) ?? [];
      byField.set(idOf(about), [...earlier, whereIn(about, path) + message]);
    } else unplaced.push(path ? `${path}: ${message}` : message);
  }
  return { byField, unplaced };
}

/** Those of a check of `checked` that still stand: a problem goes when its field is changed. */
export function uncorrected(problems, checked, job, fields) {
  const isAsChecked = (path) => same(valueAt(checked, path), valueAt(job, path));
  return problems.filter(
    ({ field }) => isAsChecked(field) && isAsChecked(fieldFor(field, fields)?.path ?? ""),
  );
}

/** What the service couldn't word well, as it never sees the form. */
export function unfinished(job, fields) {
  return fields.flatMap(({ path, type, isRequired }) => {
    const value = valueAt(job, path);
    const message =
      (isRequired && !value && "Upload a file, or choose one.") ||
      (typeof value === "string" && jsonProblem(value, type));
    return message ? [{ field: path, message }] : [];
  });
}

/** The field itself, a section's main field, the field that holds it, or a section's first. */
function fieldFor(path, fields) {
  const named = fields.filter((about) => path && about.path);
  const exact = (wanted) => named.findLast((about) => about.path === wanted);
  return (
    [path, `${path}.file`, `${path}.id`, `${path}.name`].map(exact).find(Boolean) ??
    named.findLast((about) => isUnder(path, about.path) && !about.isSwitch) ??
    named.find((about) => isUnder(about.path, path))
  );
}

function whereIn(about, path) {
  if (!path.startsWith(`${about.path}.`)) return "";
  const inner = path.slice(about.path.length + 1);
  if (!/^\d+$/.test(inner)) return `${inner}: `;
  return `${about.type === "lines" ? "Line" : "Item"} ${+inner + 1}: `;
}
