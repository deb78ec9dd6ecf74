// The weights that a job has, each to download, chat with or play against.

import { jobPath, request } from "../lib/api.js";
import { NONE, bytes, count, fixed, percent } from "../lib/format.js";
import { html, store, useStore } from "../lib/view.js";
import { intervalBar, wins } from "../parts/figures.js";
import { isOver, jobLink, playableGames } from "../parts/job-facts.js";
import { Card, Table } from "../parts/layout.js";
import { Pending, toast } from "../parts/states.js";
import { NoWeights, stepName, useCheckpoints } from "./choice.js";

const HEADINGS = ["Weights", "Eval wins", "", "Invalid moves", "Score", "Size", "Actions"];
const FIGURE = "figures-cell";
const COLUMNS = ["", FIGURE, "bar", ...Array(3).fill(`${FIGURE} minor`), "do"];
const REVOKE_MILLISECONDS = 60_000;

/** Their names. A download goes on if the reader moves to another page. */
const downloads = store([]);

export function CheckpointsTab({ job }) {
  const loaded = useCheckpoints(job);
  const checkpoints = loaded.data;
  if (!checkpoints) return html`<${Pending} of=${loaded} />`;
  if (!checkpoints.length) return html`<${NoWeights} job=${job} />`;
  return html`<${Card} title="Checkpoints" about=${about(job)}>
    <div class="result checkpoints">
      <${Table}
        headings=${HEADINGS}
        columns=${COLUMNS}
        rows=${checkpoints.map((each) => row(job, each))}
        keys=${checkpoints.map((each) => stepName(job, each))}
      />
    </div>
  <//>`;
}

function about(job) {
  const { keep_every } = job.spec.training;
  const kept = keep_every
    ? `Weights are kept every ${keep_every === 1 ? "step" : `${count(keep_every)} steps`}.`
    : `To keep more of them, set training.keep_every${isOver(job) ? " in the next job" : ""}.`;
  return `Scores are on the eval split, with 95% intervals. ${kept}`;
}

function row(job, checkpoint) {
  const { step, name, size, full, delivered, evaluation } = checkpoint;
  const at = stepName(job, checkpoint);
  const link = (tab, label) =>
    html`<a
      class="button"
      href="${jobLink(job, tab)}?weights=${at}"
      aria-label="${label} with step ${step}"
    >
      ${label}
    </a>`;
  return [
    html`
      <div class="facts">
        <b>Step ${count(step)}</b>
        ${!step && html`<span class="badge">Before RL</span>`}
        ${delivered && html`<span class="badge succeeded">Delivered</span>`}
        ${at !== String(step) && html`<span class="badge">Until the next</span>`}
      </div>
      <small><code>${name}</code></small>
    `,
    wins(evaluation),
    evaluation && intervalBar(evaluation.win_rate, evaluation.win_rate_ci, delivered),
    percent(evaluation?.invalid_rate),
    evaluation ? fixed(evaluation.mean_score) : NONE,
    bytes(size),
    html`<div class="actions">
      ${!full && link("playground", "Chat")}
      ${!full && playableGames(job).length > 0 && link("play", "Play")}
      <${DownloadButton} job=${job} checkpoint=${checkpoint} />
    </div>`,
  ];
}

function DownloadButton({ job, checkpoint }) {
  const isBusy = useStore(downloads).includes(checkpoint.name);
  return html`<button
    type="button"
    aria-label="Download step ${checkpoint.step}"
    aria-disabled=${isBusy || null}
    onClick=${() => download(job, checkpoint)}
  >
    ${isBusy ? "Fetching…" : "Download"}
  </button>`;
}

/** A link couldn't send the key. */
async function download(job, { step, name }) {
  if (downloads.get().includes(name)) return;
  downloads.set([...downloads.get(), name]);
  try {
    const response = await request(jobPath(job.id, `/checkpoints/${step}/archive`));
    const archive = await response.blob().catch(() => {
      throw new Error(`The download broke off. Try again, or run: scrimmage download ${name}`);
    });
    const href = URL.createObjectURL(archive);
    Object.assign(document.createElement("a"), { href, download: `${name}.tar` }).click();
    setTimeout(() => URL.revokeObjectURL(href), REVOKE_MILLISECONDS);
  } catch (error) {
    toast(error.message);
  }
  downloads.set(downloads.get().filter((each) => each !== name));
}
