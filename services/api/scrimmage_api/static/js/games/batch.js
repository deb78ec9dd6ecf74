// The episodes of one step and stage. Those that were trained on show their advantages.

import { h } from "../lib/dom.js";
import { plural, signed } from "../lib/format.js";
import { isDataset } from "../parts/job-facts.js";
import { episodeCard, stageTitle } from "./card.js";
import { seating } from "./episode.js";

export function batch(job, episodes) {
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
  return h(
    "section.batch",
    h("header", h("h2", stageTitle(first)), h("span.muted", about)),
    h(
      ".episodes",
      episodes.map((episode) => episodeCard(job, episode, advantage(episode))),
    ),
  );
}
