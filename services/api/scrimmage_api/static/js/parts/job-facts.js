// How a job is named and summed up, wherever it appears.

import { count, plural, sentence } from "../lib/format.js";
import { link } from "../lib/router.js";
import { html } from "../lib/view.js";

export const DATASET = "dataset";

export const STAGES = {
  rollout: "Training",
  script: "Scripted player",
  base: "Base model",
  warm_start: "Warm start",
  train: "Progress check",
  final: "Final",
};

/** The settings that an evaluation job may not have. */
export const ONLY_FOR_TRAINING = [
  ...["training", "curriculum", "warm_start", "opponent", "init_from", "resume_from", "reporting"],
  ...["every", "patience", "base", "script"].map((name) => `evaluation.${name}`),
  ...["nodes", "strategy", "cpu_processes"].map((name) => `resources.${name}`),
];

export const isOver = (job) => ["succeeded", "failed", "cancelled"].includes(job.status);
export const isEval = (job) => job.spec.kind === "eval";
/** A job from an earlier release may have a name of only spaces. A comparison's jobs have no `spec`. */
export const jobName = (job) => (job.spec ?? job).name?.trim() || job.id;
export const jobLink = (job, tab = "") => `#/jobs/${job.id}${tab && `/${tab}`}`;
export const ofTheModel = (evaluation) => evaluation.stage !== "script";
export const lastTest = (job) =>
  job.result?.evaluations.filter(ofTheModel).findLast((each) => each.stage !== "train");

/** The delivered weights on the eval split, which is what jobs may be chosen by. */
export const deliveredCheck = ({ result }) =>
  result?.evaluations.findLast(({ stage, step }) => stage === "train" && step === result.best_step);

/** Names needn't be unique, so the id stands beside each. */
export const JobId = ({ job }) =>
  jobName(job) !== job.id && html`<span class="job-id">${job.id}</span>`;

export const NameLink = ({ job }) =>
  html`<a class="name" href=${jobLink(job)}>${jobName(job)}</a> <${JobId} job=${job} />`;

/** The name and the id, where only text will do. */
export const nameAndId = (job) =>
  jobName(job) === job.id ? job.id : `${jobName(job)} (${job.id})`;

/** A link to the job, where `name` is one's weights. */
export function WeightsLink({ name }) {
  const [, id] = name.match(/^(job-[0-9a-f]{12})(@\w+)?$/) ?? [];
  return id ? html`<a href=${jobLink({ id }, id === name ? "" : "checkpoints")}>${name}</a>` : name;
}

/** Each leads to the jobs that share it. */
export function LabelLinks({ job }) {
  const links = Object.entries(job.spec.labels ?? {})
    .map((pair) => pair.join("="))
    .map((label) => html`<a class="badge" href=${link("/", { label })}>${label}</a>`);
  return links.length > 0 && html`<div class="labels">${links}</div>`;
}

/** The names that reports use: a game's id, or `wordle#2` for a repeat in a mixture. */
export function gameIds({ spec: { game } }) {
  return (game.mixture ?? [game]).map(({ id }, index, games) => {
    const earlier = games.slice(0, index).filter((each) => each.id === id).length;
    return earlier ? `${id}#${earlier + 1}` : id;
  });
}

/** The job's entry for the game of this name. */
export const gameOf = (job, name) =>
  (job.spec.game.mixture ?? [job.spec.game])[gameIds(job).indexOf(name)];

export const isDataset = (job, name) =>
  Boolean(job.spec.dataset) && name === DATASET && !gameOf(job, name)?.file;

/** The service plays neither a dataset nor a user's own code. */
export const playableGames = (job) =>
  gameIds(job).filter((name) => !isDataset(job, name) && !gameOf(job, name).file);

export function StatusBadge({ job }) {
  const doing = { cancel: "Cancelling", pause: "Pausing" }[job.pending];
  const waiting = job.status === "queued" && job.waits_for.length ? "Waiting" : null;
  const place = job.queue_position ? `, place ${job.queue_position}` : "";
  const words = doing ?? waiting ?? sentence(job.damaged.length ? "damaged" : job.status) + place;
  return html`<span class="badge ${job.status}" title=${job.status_reason}>${words}</span>`;
}

export function ProgressBar({ job }) {
  if (isEval(job))
    return html`<span class="muted">${plural(job.spec.players.length, "player")}</span>`;
  const { steps } = job.spec.training;
  if (!steps) return html`<span class="muted">No training</span>`;
  return html`<div class="progress ${job.status}">
    <progress max=${steps} value=${job.step} aria-label="Steps" />
    <span>${count(job.step)} / ${count(steps)}</span>
  </div>`;
}
