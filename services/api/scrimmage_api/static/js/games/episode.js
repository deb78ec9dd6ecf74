// One episode in full: what was said, and why it earned its reward.

import { fixed, number, sentence, signed } from "../lib/format.js";
import { html } from "../lib/view.js";
import { Table } from "../parts/layout.js";

export const OUTCOMES = {
  win: "Win",
  draw: "Draw",
  loss: "Loss",
  forfeit: "Forfeit",
  opponent_forfeit: "Opponent forfeited",
};

/** A game that the opponent forfeited is never called a win, whatever the game awarded. */
export const outcomeOf = ({ outcome, opponent_forfeited }) =>
  opponent_forfeited ? "opponent_forfeit" : outcome;

export const STOP_REASONS = {
  game_over: "Game over",
  invalid_moves: "Invalid moves",
  turn_limit: "Turn limit",
  token_limit: "Token limit",
  move_limit: "The env's move limit",
  opponent_forfeit: "Opponent's forfeit",
};

const MEANINGS = {
  score: "the grade, or partial credit",
  invalid: "share of moves",
  cut_off: "share of moves",
  tokens: "sampled in all",
  turns: "how many",
};

export const seatName = ({ seat, role }) => `player ${seat}${role ? ` (${role})` : ""}`;

export const seating = (episode) =>
  episode.opponent ? ` · ${seatName(episode)} against ${episode.opponent}` : "";

export const Message = ({ kind, speaker, words, children, ...attributes }) =>
  html`<li class=${kind} ...${attributes}>
    <small>${speaker}</small>
    <p>${words}</p>
    ${children}
  </li>`;

export function Conversation({ episode, speaker = episode.player ?? "Model" }) {
  const fromGame = (words) =>
    words && html`<${Message} kind="from-game" speaker="Game" words=${words} />`;
  const earlier = ({ role, content }) => {
    const kind = `earlier from-${role === "assistant" ? "model" : "game"}`;
    return html`<${Message} kind=${kind} speaker=${sentence(role)} words=${content} />`;
  };
  const turns = episode.turns.map((turn) => {
    const call = toolCall(turn);
    return html`
      ${turn.messages?.map(earlier)}${fromGame(turn.observation)}
      <${Message} kind="from-model" speaker=${speaker} words=${replyText(episode, turn)}>
        ${call && html`<code class="call">${call}</code>`}
        <${TurnNotes} ...${turn} />
      <//>
    `;
  });
  return html`<ol class="conversation">${turns}${fromGame(episode.final_observation)}</ol>`;
}

export function replyText({ stage, tied }, turn) {
  const written = turn?.reply ?? turn?.move;
  if (!written) return html`<i class="muted">nothing</i>`;
  return stage === "rollout" && !tied ? html`<mark>${written}</mark>` : html`<span>${written}</span>`;
}

export function TurnNotes({ invalid, cut_off, signals = {} }) {
  const given = Object.entries(signals).filter(([, value]) => value);
  return html`<div class="notes">
    ${invalid && html`<span class="badge loss">Invalid</span>`}
    ${cut_off && html`<span class="badge forfeit">Cut off</span>`}
    ${given.map(([name, value]) => html`<span class="badge">${name} ${number(value)}</span>`)}
  </div>`;
}

/** In a game with tools a move is a call's JSON, which reads better as `name(key=value)`. */
function toolCall({ reply, move }) {
  if (reply == null) return null;
  try {
    // A number stays as it was written, however long.
    const call = JSON.parse(move, (_, value, context) =>
      typeof value === "number" && context ? JSON.rawJSON(context.source) : value,
    );
    const pairs = Object.entries(call.arguments).map(([key, v]) => `${key}=${JSON.stringify(v)}`);
    return typeof call.name === "string" ? `${call.name}(${pairs.join(", ")})` : null;
  } catch {
    return null;
  }
}

export function TrainingKey({ episode: { stage, tied } }) {
  if (tied)
    return html`<small>Its group's rewards all tied, so none of it was trained on.</small>`;
  if (stage !== "rollout") return html`<small>An evaluation episode: none of it is trained on.</small>`;
  return html`<small>
    <mark>Marked text</mark> is what the model sampled. Only those tokens are trained on.
  </small>`;
}

export function RewardTable({ episode, weights }) {
  const rows = Object.entries(episode.reward_parts).map(([name, part]) => {
    const meaning = name in OUTCOMES ? "1 for this outcome" : (MEANINGS[name] ?? "mean over moves");
    const weight = weights[name];
    return [
      html`${sentence(name)}<small>${meaning}</small>`,
      fixed(weight ? part / weight : null),
      `× ${number(weight)}`,
      signed(part),
    ];
  });
  const total = [html`<b>Reward</b>`, "", "", html`<b>${signed(episode.reward)}</b>`];
  return html`<${Table}
    headings=${["Part", "Measure", "Weight", "Adds"]}
    rows=${[...rows, total]}
    columns=${["", ...Array(3).fill("figures-cell")]}
  />`;
}

/** A few lines that stand for the episode on a card. */
export function Preview({ episode }) {
  const lines = episode.turns.map((turn, index) => {
    const reply = episode.turns[index + 1]?.observation ?? episode.final_observation;
    const move = toolCall(turn)?.slice(0, 200) ?? turn.move.slice(-200);
    return html`<li>
      <b class=${turn.invalid ? "refused" : null}>${move || "(nothing)"}</b>
      <span>${reply.slice(0, 200)}</span>
    </li>`;
  });
  const skipped = lines.length - 5;
  if (skipped > 1) lines.splice(4, skipped, html`<li class="muted">${skipped} more moves</li>`);
  return html`<ol class="preview">${lines}</ol>`;
}
