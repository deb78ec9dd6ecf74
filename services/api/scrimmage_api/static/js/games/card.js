// An episode as a card, which opens it in full.

import { queryString } from "../lib/api.js";
import { count, plural, signed } from "../lib/format.js";
import { html } from "../lib/view.js";
import { dialog } from "../parts/dialog.js";
import { STAGES, isDataset, jobLink } from "../parts/job-facts.js";
import {
  Conversation,
  OUTCOMES,
  Preview,
  RewardTable,
  STOP_REASONS,
  TrainingKey,
  outcomeOf,
  seatName,
  seating,
} from "./episode.js";
import { GradedChat, GradedPreview, VERDICTS } from "./graded.js";
import { WordleBoard, isWordle } from "./wordle.js";

/** In an evaluation job, an episode's `step` is the number of its match. */
export function stageTitle({ stage, step, player, opponent, curriculum_stage, tied }) {
  if (player) return opponent ? `${player} against ${opponent}` : player;
  if (stage === "final" && !step) return "Final (no RL added)";
  const curriculum = curriculum_stage == null ? "" : `, stage ${curriculum_stage + 1}`;
  if (tied) return `Tied, not trained on${curriculum}`;
  const hasStep = !["script", "base", "warm_start"].includes(stage);
  return STAGES[stage] + (hasStep ? `, step ${count(step)}` : "") + curriculum;
}

export function outcomeName(job, episode) {
  const outcome = outcomeOf(episode);
  return (isDataset(job, episode.game) && VERDICTS[outcome]) || OUTCOMES[outcome];
}

export const Badge = ({ job, episode }) =>
  html`<span class="badge ${outcomeOf(episode)}">${outcomeName(job, episode)}</span>`;

export const Transcript = ({ job, episode }) =>
  html`<${isDataset(job, episode.game) ? GradedChat : Conversation} episode=${episode} />`;

export function EpisodeCard({ job, episode, advantage }) {
  const seed = `${job.spec.game.mixture ? episode.game : ""} seed ${episode.seed}`;
  const seat = episode.episode != null && `episode ${episode.episode + 1}, ${seatName(episode)}`;
  const trained = advantage != null && `advantage ${signed(advantage)}`;
  const note = [seat, trained].filter(Boolean).join(" · ") || seed;
  const limit = episode.stop_reason?.endsWith("_limit") && STOP_REASONS[episode.stop_reason];
  const reward = signed(episode.reward);
  const content = isDataset(job, episode.game)
    ? html`<${GradedPreview} episode=${episode} /><small>reward ${reward} · ${note}</small>`
    : html`
        <div class="spread">
          <${Badge} job=${job} episode=${episode} /><b title="Reward">${reward}</b>
        </div>
        <${isWordle(episode) ? WordleBoard : Preview} episode=${episode} />
        <small>${plural(episode.turns.length, "move")} · ${note}${limit && ` · ${limit}`}</small>
      `;
  const onClick = () => openEpisode(job, episode, advantage);
  return html`<button class="card episode" type="button" onClick=${onClick}>${content}</button>`;
}

export function openEpisode(job, episode, advantage) {
  const { split, seed, game, stop_reason } = episode;
  dialog(
    "wide",
    stageTitle(episode),
    html`
      <div class="facts">
        <${Badge} job=${job} episode=${episode} />
        <span class="muted">${game} · ${split} split · seed ${seed}${seating(episode)}</span>
        ${stop_reason && html`<span class="muted">Stop reason: ${STOP_REASONS[stop_reason]}</span>`}
      </div>
      <div class="halves">
        <div class="stack">
          <${TrainingKey} episode=${episode} />
          <${Transcript} job=${job} episode=${episode} />
        </div>
        <div class="stack">
          ${isWordle(episode) && html`<${WordleBoard} episode=${episode} />`}
          <${RewardTable} episode=${episode} weights=${job.spec.rewards} />
          ${advantage != null && html`<p class="muted">${explained(advantage, episode)}</p>`}
          ${!episode.player && html`<div class="actions">${relatedLink(job, episode)}</div>`}
        </div>
      </div>
    `,
  );
}

function explained(advantage, episode) {
  const mean = episode.episode == null ? "its group's mean" : "its seat's mean in the group";
  const push =
    advantage > 0
      ? `above ${mean}, so training makes these moves more likely`
      : `no higher than ${mean}, so training doesn't favour these moves`;
  return `Advantage ${signed(advantage)}: its reward is ${push}.`;
}

function relatedLink(job, { stage, step, split, seed, game, tied }) {
  const [tab, params, words] =
    stage === "rollout"
      ? ["games", { stage, step, seed: tied ? seed : null }, "Show its group"]
      : ["before-after", { split, game, seed }, "This seed before and after"];
  return html`<a class="button" href=${jobLink(job, tab) + queryString(params)}>${words}</a>`;
}
