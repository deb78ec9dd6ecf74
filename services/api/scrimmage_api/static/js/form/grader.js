// How a dataset's replies are graded: by the default match, a grader's JSON or a Python file.

import { html } from "../lib/view.js";
import { swap } from "./draft.js";
import { Fields } from "./field.js";
import { UploadField } from "./uploads.js";

const WAYS = { match: "Match the answer", json: "A grader's JSON", file: "A Python file" };
const FIELDS = {
  json: {
    path: "grader",
    label: "Grader JSON",
    type: "object",
    description:
      "One of OpenAI's graders, as it is, or `math` or `json`. " +
      "Its templates read `{{ sample.output_text }}` and the row's `item`.",
  },
  file: {
    path: "grader.file",
    label: "Grader file",
    Field: UploadField,
    code: true,
    description: "It defines `grade(sample, item)`.",
  },
};

function set(draft, way) {
  const json = {
    type: "string_check",
    input: "{{ sample.output_text }}",
    reference: draft.job.dataset?.answer ?? "{{ item.answer }}",
    operation: "eq",
  };
  const grader = { json, file: { type: "python" } }[way];
  swap(draft, `grader ${draft.way}`, `grader ${way}`, ["grader"], { grader });
  draft.way = way;
}

export function graderSection({ way }, allowsCode) {
  const choice = {
    id: "way",
    path: way === "file" ? "grader.type" : "",
    label: "Grade by",
    choices: Object.entries(WAYS).filter(([name]) => name !== "file" || allowsCode || way === name),
    value: way,
    set,
  };
  const fields = [FIELDS[way] ?? []].flat();
  return {
    title: "Grader",
    about: "A reply's grade is its score. It passes, as a win, if that reaches the threshold.",
    fields: [...fields, choice],
    body: html`<div class="stack">
      <${Fields} class="filters" fields=${[choice]} />
      ${fields.length > 0 && html`<${Fields} class="stack" fields=${fields} />`}
    </div>`,
  };
}
