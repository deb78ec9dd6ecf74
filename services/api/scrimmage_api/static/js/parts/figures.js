// Figures with their intervals, as table cells.

import { NONE, percent, points, range, signed, wholePercent } from "../lib/format.js";
import { classes, html } from "../lib/view.js";

export const NOT_PAIRED =
  "A seed may not fix the puzzle, so differences are between separate samples.";
export const UNSCORED = "Where the grader failed, an episode is unscored, and in no other figure.";

export const withInterval = (value, interval) =>
  html`<b>${value}</b><span class="muted"> (${interval})</span>`;

export const wins = (evaluation) =>
  evaluation
    ? withInterval(percent(evaluation.win_rate), range(evaluation.win_rate_ci, wholePercent))
    : html`<span class="muted">${NONE}</span>`;

export const rateChange = ({ difference, ci }) =>
  withInterval(`${points(difference)} pts`, range(ci, points));

export const scoreChange = ({ difference, ci }) =>
  withInterval(signed(difference), range(ci, signed));

/** What a difference in win rate allows one to say. */
export function verdict({ ci: [low, high] }, unclear = "No clear difference") {
  if (low > 0) return html`<span class="badge win">Wins more</span>`;
  if (high < 0) return html`<span class="badge loss">Wins less</span>`;
  return html`<span class="badge draw">${unclear}</span>`;
}

/** All three numbers are between 0 and 1. */
export const intervalBar = (value, [low, high], standsOut) =>
  html`<div
    class=${classes("interval", standsOut && "final")}
    style=${{ "--low": low, "--high": high, "--value": value }}
    aria-hidden="true"
  />`;
