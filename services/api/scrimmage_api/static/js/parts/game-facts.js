// What is known of a game: who plays it, and how far its rewards can be trusted.

import { fixed, plural, sentence, wholePercent } from "../lib/format.js";
import { html } from "../lib/view.js";
import { Notice } from "./states.js";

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

export function CheckBadge({ game: { checked, unsound } }) {
  if (unsound) return html`<span class="badge bad">Unsound</span>`;
  const [tone, title] = CHECKS[checked] ?? [];
  return tone && html`<span class="badge ${tone}" title=${title}>${sentence(checked)}</span>`;
}

export const Corrections = ({ game: { corrections } }) =>
  corrections.length > 0 &&
  html`<details class="corrections">
    <summary>${plural(corrections.length, "correction")}</summary>
    <ul>
      ${corrections.map((each) => html`<li>${each}</li>`)}
    </ul>
  </details>`;

export function revisionsNote({ revisions = {} }) {
  const played = Object.entries(revisions).map(([game, number]) => `revision ${number} of ${game}`);
  return played.length > 0 && `Played on ${played.join(", ")}.`;
}

/** For a job that is being written, in which a player forfeits after `maxTurns`. */
export function Soundness({ game, maxTurns }) {
  const { unsound, checked, random_score, random_win_rate, longest, revision } = game;
  const facts = [
    checked !== "unchecked" && CHECKS[checked]?.[1],
    random_score != null &&
      `Random play scores ${fixed(random_score)} and wins ${wholePercent(random_win_rate)}.`,
    revision != null && `This is revision ${revision}.`,
  ].filter(Boolean);
  const tooLong =
    `In random play a player took up to ${longest} turns, and one that needs more than ` +
    `${maxTurns} forfeits. Raise Max turns (sampling.max_turns), under More settings.`;
  return [
    unsound
      ? html`<${Notice} tone="warn" title="Unsound game">${unsound}<//>`
      : checked === "unchecked" &&
        html`<${Notice} tone="warn" title="Unchecked game">${CHECKS.unchecked[1]}<//>`,
    longest > maxTurns && html`<${Notice} tone="warn" title="Long game">${tooLong}<//>`,
    facts.length > 0 &&
      html`<div><small>${facts.join(" ")}</small><${Corrections} game=${game} /></div>`,
  ];
}
