// Choose among a job's weights, in a list that follows the job as it trains.

import { ask, jobPath } from "../lib/api.js";
import { useData } from "../lib/data.js";
import { count, percent } from "../lib/format.js";
import { html, useState } from "../lib/view.js";
import { isOver } from "../parts/job-facts.js";
import { Empty, Pending } from "../parts/states.js";

export const BASE = "base";
export const LAST = "last";

/** As `useData`, of the checkpoints with the newest first. */
export function useCheckpoints(job) {
  const load = async (signal) =>
    (await ask(jobPath(job.id, "/checkpoints"), { signal })).data.toReversed();
  return useData(load, [job.id], { live: !isOver(job) });
}

/** What follows the `@`. A step that isn't kept would soon be gone, so it goes by `last`. */
export const stepName = (job, { step, kept, delivered }) =>
  kept || delivered || isOver(job) ? String(step) : LAST;

export const modelName = (job, at) => (at === BASE ? job.spec.model : `${job.id}@${at}`);

export const weightsTitle = (at) =>
  at === BASE ? "Base model" : at === LAST ? "Newest checkpoint" : `Step ${at}`;

/**
 * The `choices` and the `value` of a list of weights, which is a step, `last` or `base`. `wanted`
 * comes from the address.
 */
export function useWeights(job, checkpoints, wanted, { withBase = true } = {}) {
  const choices = new Map([
    ...(isOver(job) ? [] : [[LAST, weightsTitle(LAST)]]),
    ...checkpoints
      .filter((each) => stepName(job, each) !== LAST)
      .map((each) => [String(each.step), describe(each)]),
    ...(withBase ? [[BASE, weightsTitle(BASE)]] : []),
  ]);
  const delivered = checkpoints.find((each) => each.delivered);
  // The default is settled once, so that the weights don't change in the middle of a chat.
  const [byDefault] = useState(String(delivered?.step ?? [...choices.keys()][0]));
  const value = /^(\d{1,9}|last|base)$/.test(wanted) ? wanted : byDefault;
  // It stays chosen, so that the service says what became of it and no other answers instead.
  if (!choices.has(value)) choices.set(value, weightsTitle(value));
  return { choices: [...choices], value };
}

function describe({ step, delivered, evaluation }) {
  const facts = [
    !step && "before RL",
    delivered && "delivered",
    evaluation && `${percent(evaluation.win_rate)} wins`,
  ];
  return [`Step ${count(step)}`, ...facts].filter(Boolean).join(" · ");
}

/** Shows `Content`, with `checkpoints` added to its props, once the job has an adapter. */
export function WithAdapters({ Content, ...props }) {
  const loaded = useCheckpoints(props.job);
  if (!loaded.data) return html`<${Pending} of=${loaded} />`;
  if (!loaded.data.length) return html`<${NoWeights} job=${props.job} />`;
  if (loaded.data[0].full) return html`<${FullWeights} />`;
  return html`<${Content} ...${props} checkpoints=${loaded.data} />`;
}

function FullWeights() {
  const advice = [
    "The service's samplers load only adapters. Download the model, and run it with ",
    html`<code>scrimmage serve</code>.`,
  ];
  return html`<div class="card"><${Empty} title="These are full weights" advice=${advice} /></div>`;
}

export function NoWeights({ job }) {
  const [title, advice] = isOver(job)
    ? ["No weights", "The job ended before it saved any."]
    : ["No weights yet", "They appear here with the job's first checkpoint."];
  return html`<div class="card"><${Empty} title=${title} advice=${advice} /></div>`;
}
