// An episode as a card, which opens it in full.

import { queryString } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, plural, signed } from "../lib/format.js";
import { STAGES, isDataset, jobLink } from "../parts/job-facts.js";
import { dialog } from "../parts/layout.js";
import {
  STOP_REASONS,
  conversation,
  outcomeBadge,
  preview,
  rewardTable,
  seatName,
  seating,
  trainingKey,
} from "./episode.js";
import { gradedChat, gradedPreview, verdictBadge } from "./graded.js";
import { isWordle, wordleBoard } from "./wordle.js";

/** In an evaluation job, an episode's `step` is the number of its match. */
export function stageTitle({ stage, step, player, opponent, curriculum_stage }) {
  if (player) return opponent ? `${player} against ${opponent}` : player;
  const hasStep = !["script", "base", "warm_start"].includes(stage);
  const curriculum = curriculum_stage == null ? "" : `, stage ${curriculum_stage + 1}`;
  return STAGES[stage] + (hasStep ? `, step ${count(step)}` : "") + curriculum;
}

export const badge = (job, episode) =>
  (isDataset(job, episode.game) ? verdictBadge : outcomeBadge)(episode);

export const transcript = (job, episode) =>
  isDataset(job, episode.game) ? gradedChat(episode) : conversation(episode);

export function episodeCard(job, episode, advantage) {
  const seed = `${job.spec.game.mixture ? episode.game : ""} seed ${episode.seed}`;
  const seat = episode.episode != null && `episode ${episode.episode + 1}, ${seatName(episode)}`;
  const trained = advantage != null && `advantage ${signed(advantage)}`;
  const note = [seat, trained].filter(Boolean).join(" · ") || seed;
  const limit = episode.stop_reason?.endsWith("_limit") && STOP_REASONS[episode.stop_reason];
  const reward = signed(episode.reward);
  const content = isDataset(job, episode.game)
    ? [gradedPreview(episode), h("small", `reward ${reward} · ${note}`)]
    : [
        h(".spread", outcomeBadge(episode), h("b", { title: "Reward" }, reward)),
        preview(episode),
        h("small", `${plural(episode.turns.length, "move")} · ${note}`, limit && ` · ${limit}`),
      ];
  const onclick = () => openEpisode(job, episode, advantage);
  return h("button.card.episode", { type: "button", onclick }, content);
}

export function openEpisode(job, episode, advantage) {
  const { stage, step, split, seed, game } = episode;
  const related =
    stage === "rollout"
      ? h(
          "a.button",
          { href: jobLink(job, "games") + queryString({ stage, step }) },
          "Show its group",
        )
      : h(
          "a.button",
          { href: jobLink(job, "before-after") + queryString({ split, game, seed }) },
          "This seed before and after",
        );
  const mean = episode.episode == null ? "its group's mean" : "its seat's mean in the group";
  const push =
    advantage > 0
      ? `above ${mean}, so training makes these moves more likely`
      : `no higher than ${mean}, so training doesn't favour these moves`;
  dialog(
    "wide",
    stageTitle(episode),
    h(
      ".facts",
      badge(job, episode),
      h("span.muted", `${game} · ${split} split · seed ${seed}${seating(episode)}`),
      episode.stop_reason && h("span.muted", `Stop reason: ${STOP_REASONS[episode.stop_reason]}`),
    ),
    h(
      ".halves",
      h(".stack", trainingKey(episode), transcript(job, episode)),
      h(
        ".stack",
        isWordle(episode) && wordleBoard(episode),
        rewardTable(episode, job.spec.rewards),
        advantage != null && h("p.muted", `Advantage ${signed(advantage)}: its reward is ${push}.`),
        !episode.player && h(".actions", related),
      ),
    ),
  );
}
