// A job's settings, and how to take its model and games away.

import { bytes, count } from "../lib/format.js";
import { asText, flatten, isUnder } from "../lib/paths.js";
import { html, useState } from "../lib/view.js";
import { ONLY_FOR_TRAINING, isEval } from "../parts/job-facts.js";
import { Card, Table } from "../parts/layout.js";

const COLUMNS = ["", "code"];

export function DetailsTab({ job }) {
  const { result } = job;
  return html`<div class="halves">
    <${Card} title="Settings" about="With the defaults filled in.">
      ${settings(inUse(job), "Setting")}
    <//>
    <div class="stack">
      <${Card} title="Take it away" about="Set SCRIMMAGE_URL and SCRIMMAGE_API_KEY first.">
        <div class="stack">${commands(job)}</div>
      <//>
      ${result?.inputs && inputs(result.inputs)}
      ${result &&
      html`<${Card} title="Versions" about="What it ran with.">
        ${settings(Object.entries(result.versions), "Package")}
      <//>`}
    </div>
  </div>`;
}

function inUse(job) {
  const unused = isEval(job) ? ONLY_FOR_TRAINING : [];
  return flatten(job.spec).filter(([path]) => !unused.some((prefix) => isUnder(path, prefix)));
}

function settings(entries, heading) {
  const rows = entries.map(([name, value]) => [name, asText(value)]);
  return html`<${Table} headings=${[heading, "Value"]} rows=${rows} columns=${COLUMNS} />`;
}

function inputs(files) {
  const rows = Object.entries(files).map(([field, { name, size, sha256 }]) => [
    html`${name}<small title="${count(size)} bytes">${field} · ${bytes(size)}</small>`,
    sha256,
  ]);
  return html`<${Card} class="inputs" title="Data and code" about="The files that it ran on.">
    <${Table} headings=${["File", "SHA-256"]} rows=${rows} columns=${COLUMNS} />
  <//>`;
}

function commands(job) {
  const { id, status } = job;
  const ofTheModel = [
    ["Watch the trained model play", `scrimmage play --job ${id}`],
    ["Chat with it", `scrimmage chat ${id}`],
    ["Write one model that transformers and vLLM load", `scrimmage export ${id} -o model`],
    ["Save the trained weights and the result", `scrimmage download ${id}`],
  ];
  const games = [
    "Save its training games as a chat data set",
    `scrimmage episodes ${id} -o games.jsonl`,
  ];
  return [
    ...(status === "succeeded" && !isEval(job) ? ofTheModel : []),
    ...(isEval(job) ? [] : [games]),
    ["Save its whole folder, with its logs", `scrimmage download ${id} --all`],
  ].map(([about, command]) => html`<${Command} key=${command} about=${about} command=${command} />`);
}

function Command({ about, command }) {
  const [label, setLabel] = useState("Copy");

  async function copy({ target }) {
    getSelection().selectAllChildren(target.previousSibling);
    // Browsers offer the clipboard only over HTTPS and on localhost.
    const copied = await navigator.clipboard?.writeText(command).then(
      () => true,
      () => false,
    );
    setLabel(copied ? "Copied" : "Selected");
  }

  return html`<div>
    <p>${about}</p>
    <div class="command">
      <code>${command}</code>
      <button class="quiet" type="button" aria-label="Copy ${command}" onClick=${copy}>
        ${label}
      </button>
    </div>
  </div>`;
}
