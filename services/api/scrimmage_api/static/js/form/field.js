// One input, bound to one path of the job that is being written.

import { sentence } from "../lib/format.js";
import { asText, setAt, valueAt } from "../lib/paths.js";
import { html } from "../lib/view.js";
import { Select } from "../parts/layout.js";
import { useForm } from "./draft.js";
import { read, same, write } from "./values.js";

const CODE = ["object", "list", "template"];

export const labelOf = ({ label, path }) => label ?? sentence(path.split(".").at(-1));
export const idOf = ({ id, path }) => id ?? `field-${path}`;

/**
 * `about` is a field of the schema, with any of: `label`, `choices`, `suggestions`, `example`,
 * `rows`, `List` in place of `Select`, and `value` and `set(draft, value)` where the field isn't
 * simply its path. `problem` adds to the service's, and the children stand beside the input.
 */
export function Field({ about, problem, children }) {
  const { problems } = useForm();
  const id = idOf(about);
  const messages = problem ? [problem] : (problems.get(id) ?? []);
  const input = html`<${Control}
    about=${about}
    id=${id}
    name=${about.path}
    aria-describedby="${id}-problem ${id}-help"
    aria-invalid=${messages.length > 0 ? "true" : null}
  />`;
  const help = (about.description ?? "")
    .split("`")
    .map((words, i) => (i % 2 ? html`<code>${words}</code>` : words));
  return html`<div class="field" data-path=${about.path}>
    <label for=${id} title=${about.path}>${labelOf(about)}</label>
    ${children ? html`<div class="beside">${input}${children}</div>` : input}
    <p class="problem" id="${id}-problem">${messages.join("\n") || null}</p>
    <small id="${id}-help">${help}</small>
  </div>`;
}

export const Fields = ({ fields, class: layout = "fields" }) =>
  html`<div class=${layout}>
    ${fields.map((about) => html`<${about.Field ?? Field} key=${idOf(about)} about=${about} />`)}
  </div>`;

/** Puts what was typed in the job, and keeps its spelling, such as the last 0 of 0.10. */
function type(draft, about, text) {
  draft.typed[about.path] = text;
  set(draft, about, read(text, about));
}

function set(draft, about, value) {
  if (about.set) about.set(draft, value);
  else setAt(draft.job, about.path, value);
}

function Control({ about, ...attributes }) {
  const { draft, change } = useForm();
  const value = "value" in about ? about.value : valueAt(draft.job, about.path);
  if (about.readOnly) return html`<input ...${attributes} readonly value=${asText(value)} />`;
  if (about.choices || about.enum || about.type === "boolean") {
    const chosen = value ?? about.default ?? "";
    const onChoose = (next) => change((it) => set(it, about, next === "" ? undefined : next));
    return html`<${about.List ?? Select}
      ...${attributes}
      choices=${choicesOf(about, chosen)}
      value=${chosen}
      onChoose=${onChoose}
    />`;
  }
  const typed = draft.typed[about.path];
  const text = {
    ...attributes,
    value: typed != null && same(read(typed, about), value) ? typed : write(value, about),
    placeholder: about.example ?? write(about.default, about).replace(/\s+/g, " "),
    spellcheck: false,
    onInput: ({ target }) => change((it) => type(it, about, target.value)),
  };
  if (CODE.includes(about.type))
    return html`<textarea class="code" rows=${about.rows ?? 2} ...${text} />`;
  if (about.rows || about.maxLength > 1000)
    return html`<textarea rows=${about.rows ?? 2} ...${text} />`;
  const list = about.suggestions && `${attributes.id}-suggestions`;
  return html`<input list=${list} autocomplete="off" ...${text} />${
    list &&
    html`<datalist id=${list}>
      ${about.suggestions.map((each) => html`<option value=${each} />`)}
    </datalist>`
  }`;
}

/** What the job names stays a choice even if it isn't on offer, so that the service can say so. */
function choicesOf(about, chosen) {
  const choices = about.choices ?? [
    ...(about.default == null ? [["", "default"]] : []),
    ...(about.enum ?? [true, false]).map((each) => [each, asText(each)]),
  ];
  const isOffered = choices.some(([each]) => `${each}` === `${chosen}`);
  return isOffered ? choices : [[chosen, asText(chosen) || "Choose…"], ...choices];
}
