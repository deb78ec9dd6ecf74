// A dataset's files and templates, above its first rows as the model will see them.

import { ask, postJson } from "../lib/api.js";
import { useData } from "../lib/data.js";
import { sentence } from "../lib/format.js";
import { asText } from "../lib/paths.js";
import { html, useRef } from "../lib/view.js";
import { Table } from "../parts/layout.js";
import { Notice } from "../parts/states.js";
import { useForm } from "./draft.js";
import { Field, idOf } from "./field.js";
import { place } from "./problems.js";
import { UploadField } from "./uploads.js";

const PAUSE_MILLISECONDS = 350;
const SHOWN_CHARACTERS = 2000;
const FILES = [
  {
    path: "dataset.file",
    label: "Data file",
    Field: UploadField,
    isRequired: true,
    description: "JSON Lines, CSV or Parquet.",
  },
  {
    path: "dataset.test_file",
    label: "Test file",
    Field: UploadField,
    description: "Optional. Without it, rows are split by their content.",
  },
];
const TEMPLATES = [
  {
    path: "dataset.prompt",
    label: "Prompt template",
    type: "template",
    example: "Name the intent: {{ item.text }}",
    description: "Leave it empty if the rows have `messages`.",
  },
  {
    path: "dataset.answer",
    label: "Answer template",
    type: "template",
    example: "{{ item.intent }}",
    description: "The right reply. The warm start imitates it, and the default grader matches it.",
  },
];
const CHAT = [
  {
    path: "sampling.system_prompt",
    label: "System prompt",
    type: "template",
    description: "Optional. It is plain text, and the same for every row.",
  },
  {
    path: "dataset.messages",
    label: "Chat column",
    default: "messages",
    description: "Where each row has its chat, if there is no prompt template.",
  },
];
export const DATASET_FIELDS = [...FILES, ...TEMPLATES, ...CHAT];

export function DatasetRows() {
  const { job } = useForm().draft;
  const { file, prompt, answer, messages } = job.dataset ?? {};
  const asked = {
    dataset: { file, prompt, answer, messages },
    sampling: { system_prompt: job.sampling?.system_prompt ?? null },
    // A job that goes on may name its source's files, even if the uploads are gone.
    resume_from: job.resume_from,
  };
  const load = (signal) => (file ? preview(asked, signal) : null);
  const { data, isStale } = useData(load, [JSON.stringify(asked)], { keep: true });
  const { columns = [], rows, problems = [] } = (data?.file === file && data) || {};
  const { byField, unplaced } = place(isStale ? [] : problems, DATASET_FIELDS);
  const template = useRef(idOf(TEMPLATES[0]));

  function insert(column) {
    const access = /^[a-z]\w*$/i.test(column) ? `.${column}` : `[${JSON.stringify(column)}]`;
    const input = document.getElementById(template.current);
    input.setRangeText(`{{ item${access} }}`, input.selectionStart, input.selectionEnd, "end");
    input.dispatchEvent(new Event("input"));
    input.focus();
  }

  const problemOf = (about) => byField.get(idOf(about))?.join("\n");
  const field = (about) =>
    html`<${about.Field ?? Field} about=${about} problem=${problemOf(about)} />`;
  const chip = (name) =>
    html`<button type="button" class="code" onClick=${() => insert(name)}>${name}</button>`;
  return html`<div class="stack">
    <div class="halves">${FILES.map(field)}</div>
    ${
      columns.length > 0 &&
      html`<div class="columns" role="group" aria-label="Columns">
      <small>Insert a column:</small>${columns.map(chip)}
    </div>`
    }
    <div class="halves" onFocusIn=${({ target }) => (template.current = target.id)}>
      ${TEMPLATES.map(field)}
    </div>
    <div class="halves">${CHAT.map(field)}</div>
    ${
      unplaced.length > 0 &&
      html`<${Notice} tone="bad" title="No preview">${unplaced.join("\n")}<//>`
    }
    ${rows && html`<${FirstRows} columns=${columns} rows=${rows} />`}
  </div>`;
}

async function preview(asked, signal) {
  const { file } = asked.dataset;
  const rowsOf = (dataset) =>
    ask("v1/datasets/preview", { ...postJson({ ...asked, dataset }), signal });
  await new Promise((resolve) => setTimeout(resolve, PAUSE_MILLISECONDS));
  try {
    return { file, ...(await rowsOf(asked.dataset)) };
  } catch ({ problems, message }) {
    // A wrong template is when the columns are needed most.
    const { columns } = await rowsOf({ file }).catch(() => ({}));
    return { file, columns, problems: problems?.length ? problems : [{ field: "", message }] };
  }
}

/** Until there is a prompt, the rows are shown as they are. */
function FirstRows({ columns, rows }) {
  const text = (words) =>
    html`<p tabindex=${words.length > 200 || words.includes("\n") ? 0 : null}>
      ${words.length > SHOWN_CHARACTERS ? `${words.slice(0, SHOWN_CHARACTERS)}…` : words}
    </p>`;
  const chat = (messages) =>
    messages.map(({ role, content }) => [
      messages.length > 1 && html`<small>${sentence(role)}</small>`,
      text(content),
    ]);
  const hasPrompts = rows.some((row) => row.messages.length);
  const cells = rows.map(({ item, messages, answer }) =>
    hasPrompts
      ? [chat(messages), answer == null ? html`<i class="muted">None</i>` : text(answer)]
      : columns.map((name) => text(asText(item[name] ?? ""))),
  );
  const shape = hasPrompts
    ? { headings: ["Prompt", "Answer"], columns: ["prompt", "answer"] }
    : { headings: columns };
  return html`<div class="stack first-rows">
    <h3>${hasPrompts ? "The first rows, as prompts" : "The first rows"}</h3>
    <${Table} rows=${cells} ...${shape} />
  </div>`;
}
