// Episodes that belong together: a training group, with its advantages, or an evaluation's.

import { plural, signed } from "../lib/format.js";
import { html } from "../lib/view.js";
import { isDataset } from "../parts/job-facts.js";
import { EpisodeCard, stageTitle } from "./card.js";
import { seating } from "./episode.js";

export function Batches({ job, episodes }) {
  // A step has several groups only if they all tied.
  const batches = Map.groupBy(episodes, ({ stage, step, player, game, seed, tied }) =>
    [step, stage, player, ...(tied ? [game, seed] : [])].join(),
  );
  return [...batches].map(([key, its]) => html`<${Batch} key=${key} job=${job} episodes=${its} />`);
}

function Batch({ job, episodes }) {
  const [first] = episodes;
  const hasEverySeat = first.episode != null;
  const isGroup =
    first.stage === "rollout" &&
    !hasEverySeat &&
    episodes.length === job.spec.training.num_generations;
  const average = (values) => values.reduce((sum, each) => sum + each) / values.length;
  const mean = average(episodes.map((each) => each.reward));
  const spread = Math.sqrt(average(episodes.map((each) => (each.reward - mean) ** 2)));
  // An older transcript records none, so it is worked out from the whole group.
  const advantage = (episode) =>
    episode.advantage ?? (isGroup && spread > 1e-9 ? (episode.reward - mean) / spread : null);
  const about = isGroup
    ? `A group of ${episodes.length} on ${first.game}, seed ${first.seed}${seating(first)} · mean reward ${signed(mean)}`
    : hasEverySeat
      ? `${plural(episodes.length, "seat")} of a group on ${first.game}, seed ${first.seed}`
      : `${plural(episodes.length, isDataset(job, first.game) ? "row" : "game")} on the ${first.split} split`;
  const card = (episode) =>
    html`<${EpisodeCard} job=${job} episode=${episode} advantage=${advantage(episode)} />`;
  return html`<section class="batch">
    <header>
      <h2>${stageTitle(first)}</h2>
      <span class="muted">${about}</span>
    </header>
    <div class="episodes">${episodes.map(card)}</div>
  </section>`;
}
