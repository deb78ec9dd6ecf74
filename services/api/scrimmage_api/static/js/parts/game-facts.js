// What is known of a game: who plays it, and how far its rewards can be trusted.

import { h } from "../lib/dom.js";
import { fixed, plural, sentence, wholePercent } from "../lib/format.js";
import { notice } from "./states.js";

const CHECKS = {
  unchecked: ["warn", "We haven't played it to its end, so its rules and rewards may be wrong."],
  played: ["info", "It was played to its end many times, with legal random moves."],
  verified: ["win", "It was played to its end, and verified against an independent judge."],
};

export function playerCounts({ players, player_counts }) {
  const counts = player_counts.length ? player_counts : [players];
  const isRange = counts.length > 2 && counts.at(-1) - counts[0] === counts.length - 1;
  return isRange ? `${counts[0]} to ${counts.at(-1)}` : counts.join(", ");
}

export function checkBadge({ checked, unsound }) {
  if (unsound) return h("span.badge.bad", "Unsound");
  const [tone, title] = CHECKS[checked] ?? [];
  return tone && h(`span.badge.${tone}`, { title }, sentence(checked));
}

export const corrections = (game) =>
  game.corrections.length > 0 &&
  h(
    "details.corrections",
    h("summary", plural(game.corrections.length, "correction")),
    h(
      "ul",
      game.corrections.map((each) => h("li", each)),
    ),
  );

export function revisionsNote({ revisions = {} }) {
  const played = Object.entries(revisions).map(([game, number]) => `revision ${number} of ${game}`);
  return played.length > 0 && `Played on ${played.join(", ")}.`;
}

/** For a job that is being written, in which a player forfeits after `maxTurns`. */
export function soundness(game, maxTurns) {
  const { unsound, checked, random_score, random_win_rate, longest, revision } = game;
  const facts = [
    checked !== "unchecked" && CHECKS[checked]?.[1],
    random_score != null &&
      `Random play scores ${fixed(random_score)} and wins ${wholePercent(random_win_rate)}.`,
    revision != null && `This is revision ${revision}.`,
  ].filter(Boolean);
  return [
    unsound
      ? notice("warn", "Unsound game", unsound)
      : checked === "unchecked" && notice("warn", "Unchecked game", CHECKS.unchecked[1]),
    longest > maxTurns &&
      notice(
        "warn",
        "Long game",
        `In random play a player took up to ${longest} turns, and one that needs more than ` +
          `${maxTurns} forfeits. Raise Max turns (sampling.max_turns), under More settings.`,
      ),
    facts.length > 0 && h("div", h("small", facts.join(" ")), corrections(game)),
  ];
}
