// The evidence: each stage on the test split, and the gains between them.

import {
  NONE,
  count,
  fixed,
  percent,
  plural,
  points,
  range,
  signed,
  wholePercent,
} from "../lib/format.js";
import { html } from "../lib/view.js";
import { NOT_PAIRED, UNSCORED, intervalBar, verdict } from "../parts/figures.js";
import { revisionsNote } from "../parts/game-facts.js";
import { STAGES } from "../parts/job-facts.js";
import { Card, Table } from "../parts/layout.js";
import { Notice } from "../parts/states.js";

const STOP_REASONS = {
  solved: "It stopped early, as group after group won every episode.",
  converged: "It stopped early, as group after group tied, mostly on wins.",
  no_improvement: "It stopped early, as its progress checks had stopped improving.",
};

export function NoRlNotice({ job: { spec, result } }) {
  if (result?.best_step !== 0 || !spec.training.steps) return null;
  const [title, why] = result.steps
    ? ["RL didn't help", "No step beat the starting weights on the eval split"]
    : ["No RL was done", "The job stopped before any step changed the starting weights"];
  return html`<${Notice} tone="warn" title=${title}>
    ${why}, so those were delivered, and this model has none of this job's RL in it.
  <//>`;
}

/** One card for the job, and one more for each game of a mixture. */
export function ResultCards({ result, evaluations }) {
  const tests = evaluations.filter((each) => each.stage !== "train");
  if (!tests.length) return null;
  // The gain over the warm start is what RL added, so it comes first.
  const gains = ["warm_start", "base"].map((stage) => [stage, result?.gain[`final_over_${stage}`]]);
  const perGame = Object.keys(tests.at(-1).by_game).map((game) =>
    resultCard(
      `In ${game}`,
      tests.map((each) => each.by_game[game]),
      gains.map(([stage, gain]) => [stage, gain?.by_game[game]]),
    ),
  );
  const remarks = result ? [revisionsNote(result), STOP_REASONS[result.stop_reason]] : [];
  return [resultCard(result ? "Result" : "Tests so far", tests, gains, remarks), perGame];
}

function resultCard(title, tests, gains, more = []) {
  const known = gains.filter(([, gain]) => gain);
  const rows = [...tests.map(stageRow), ...known.map((each) => gainRow(each, known.length > 1))];
  const headings = ["Stage", "Wins", "95% interval", "", "Invalid moves", "Score", "Reward"];
  const addColumn = (heading, cell) => {
    headings.push(heading);
    rows.forEach((row, i) => row.push(tests[i] && cell(tests[i])));
  };
  if (tests.at(-1).opponent) {
    addColumn("Draws", (test) => percent(test.draw_rate));
    addColumn("Opponent forfeits", (test) => percent(test.opponent_forfeit_rate));
  }
  const hasUnscored = tests.some((test) => test.unscored);
  if (hasUnscored) addColumn("Unscored", (test) => count(test.unscored ?? 0));
  const remarks = [
    method(tests.at(-1)),
    gains.some(([, gain]) => gain?.paired === false) && NOT_PAIRED,
    hasUnscored && UNSCORED,
    ...more,
  ];
  const columns = headings.map((heading, i) => (i ? (heading ? "figures-cell" : "bar") : ""));
  return html`<${Card} title=${title} about=${remarks.filter(Boolean).join(" ")}>
    <div class="result"><${Table} headings=${headings} rows=${rows} columns=${columns} /></div>
  <//>`;
}

function method(test) {
  const puzzles = test.distinct_puzzles
    ? ` on ${plural(test.distinct_puzzles, "distinct puzzle")}`
    : "";
  const opponent = test.opponent ? ` against ${test.opponent}` : "";
  const heldOut = test.held_out ? "held out from training" : "not held out from training";
  return `${plural(test.episodes, "test game")}${puzzles}${opponent}, ${heldOut}.`;
}

function stageRow(test) {
  const final = test.step ? ` (step ${count(test.step)})` : " (no RL)";
  return [
    STAGES[test.stage] + (test.stage === "final" ? final : ""),
    html`<b>${percent(test.win_rate)}</b>`,
    html`<span class="muted">${range(test.win_rate_ci, wholePercent)}</span>`,
    intervalBar(test.win_rate, test.win_rate_ci, test.stage === "final"),
    percent(test.invalid_rate),
    fixed(test.mean_score),
    fixed(test.mean_reward),
  ];
}

function gainRow([stage, { win_rate, invalid_rate, mean_score, mean_reward }], hasBoth) {
  const change = ({ difference, ci }, format = signed, unit = "") =>
    html`<span title=${range(ci, format)}>${format(difference)}${unit}</span>`;
  const meaning = stage === "warm_start" ? "What RL added" : hasBoth && "Warm start and RL together";
  return [
    html`Gain over ${STAGES[stage].toLowerCase()}${meaning && html`<small>${meaning}</small>`}`,
    html`<b>${points(win_rate.difference)} pts</b>`,
    html`<span class="muted">${range(win_rate.ci, points)}</span>`,
    verdict(win_rate, "No clear change in wins"),
    change(invalid_rate, points, " pts"),
    change(mean_score),
    mean_reward ? change(mean_reward) : NONE,
  ];
}
