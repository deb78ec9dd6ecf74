// One episode in full: what was said, and why it earned its reward.

import { h } from "../lib/dom.js";
import { fixed, number, sentence, signed } from "../lib/format.js";
import { table } from "../parts/layout.js";
import { isWordle, wordleBoard } from "./wordle.js";

const OUTCOMES = ["win", "draw", "loss", "forfeit", "opponent_forfeit"];
const MEANINGS = {
  score: "the grade, or partial credit",
  invalid: "share of moves",
  cut_off: "share of moves",
  tokens: "sampled in all",
  turns: "how many",
};

export const outcomeBadge = ({ outcome, opponent_forfeited }) =>
  opponent_forfeited
    ? h("span.badge", "Opponent forfeited")
    : h(`span.badge.${outcome}`, sentence(outcome));

export const STOP_REASONS = {
  game_over: "Game over",
  invalid_moves: "Invalid moves",
  turn_limit: "Turn limit",
  token_limit: "Token limit",
  move_limit: "The env's move limit",
  opponent_forfeit: "Opponent's forfeit",
};

export const seatName = ({ seat, role }) => `player ${seat}${role ? ` (${role})` : ""}`;

export const seating = (episode) =>
  episode.opponent ? ` · ${seatName(episode)} against ${episode.opponent}` : "";

export function conversation(episode, speaker = episode.player ?? "Model") {
  const fromGame = (words) => words && h("li.from-game", h("small", "Game"), h("p", words));
  const earlier = ({ role, content }) =>
    h(
      `li.earlier.from-${role === "assistant" ? "model" : "game"}`,
      h("small", sentence(role)),
      h("p", content),
    );
  const turns = episode.turns.map((turn) => {
    const call = toolCall(turn);
    return [
      turn.messages?.map(earlier),
      fromGame(turn.observation),
      h(
        "li.from-model",
        h("small", speaker),
        h("p", replyText(episode, turn)),
        call && h("code.call", call),
        h(".notes", turnNotes(turn)),
      ),
    ];
  });
  return h("ol.conversation", turns, fromGame(episode.final_observation));
}

export function replyText({ stage }, turn) {
  const written = turn?.reply ?? turn?.move;
  return written ? h(stage === "rollout" ? "mark" : "span", written) : h("i.muted", "nothing");
}

export function turnNotes({ invalid, cut_off, signals = {} }) {
  const given = Object.entries(signals).filter(([, value]) => value);
  return [
    invalid && h("span.badge.loss", "Invalid"),
    cut_off && h("span.badge.forfeit", "Cut off"),
    given.map(([name, value]) => h("span.badge", `${name} ${number(value)}`)),
  ];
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

export function trainingKey(episode) {
  return episode.stage === "rollout"
    ? h(
        "small",
        h("mark", "Marked text"),
        " is what the model sampled. Only those tokens are trained on.",
      )
    : h("small", "An evaluation episode: none of it is trained on.");
}

export function rewardTable(episode, weights) {
  const rows = Object.entries(episode.reward_parts).map(([name, part]) => {
    const meaning = OUTCOMES.includes(name)
      ? "1 for this outcome"
      : (MEANINGS[name] ?? "mean over moves");
    const weight = weights[name];
    return [
      [sentence(name), h("small", meaning)],
      fixed(weight ? part / weight : null),
      `× ${number(weight)}`,
      signed(part),
    ];
  });
  const total = [h("b", "Reward"), "", "", h("b", signed(episode.reward))];
  return table(
    ["Part", "Measure", "Weight", "Adds"],
    [...rows, total],
    ["", ...Array(3).fill("figures-cell")],
  );
}

/** A few lines that stand for the episode on a card. */
export function preview(episode) {
  if (isWordle(episode)) return wordleBoard(episode);
  const lines = episode.turns.map((turn, index) => {
    const reply = episode.turns[index + 1]?.observation ?? episode.final_observation;
    const move = toolCall(turn)?.slice(0, 200) ?? turn.move.slice(-200);
    return h(
      "li",
      h(turn.invalid ? "b.refused" : "b", move || "(nothing)"),
      h("span", reply.slice(0, 200)),
    );
  });
  const skipped =
    lines.length > 6 && h("li.muted", `${lines.splice(4, lines.length - 5).length} more moves`);
  return h("ol.preview", lines.slice(0, 4), skipped, lines.slice(4));
}
