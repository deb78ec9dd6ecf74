// The episodes of one step and stage. A whole group is shown with GRPO's advantages.

import { h } from "../lib/dom.js";
import { plural, signed } from "../lib/format.js";
import { isDataset } from "../parts/job-facts.js";
import { episodeCard, stageTitle } from "./card.js";
import { seating } from "./episode.js";

export function batch(job, episodes) {
  const [first] = episodes;
  // Each seat then has a baseline of its own role, which a mean over the group isn't.
  const hasEverySeat = first.episode != null;
  const isGroup =
    first.stage === "rollout" &&
    !hasEverySeat &&
    episodes.length === job.spec.training.num_generations;
  const average = (values) => values.reduce((sum, each) => sum + each) / values.length;
  const mean = average(episodes.map((each) => each.reward));
  const spread = Math.sqrt(average(episodes.map((each) => (each.reward - mean) ** 2)));
  const advantage = (episode) =>
    isGroup && spread > 1e-9 ? (episode.reward - mean) / spread : null;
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
