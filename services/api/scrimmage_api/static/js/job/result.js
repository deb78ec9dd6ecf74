// The evidence: each stage on the test split, and the gains between them.

import { h } from "../lib/dom.js";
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
import { NOT_PAIRED, UNSCORED, intervalBar, verdict } from "../parts/figures.js";
import { revisionsNote } from "../parts/game-facts.js";
import { STAGES } from "../parts/job-facts.js";
import { card, table } from "../parts/layout.js";

const STOP_REASONS = {
  solved: "It stopped early, as group after group won every episode.",
  converged: "It stopped early, as group after group tied, mostly on wins.",
  no_improvement: "It stopped early, as its progress checks had stopped improving.",
};

/** One card for the job, and one more for each game of a mixture. */
export function resultCards({ result }, evaluations) {
  const tests = evaluations.filter((each) => each.stage !== "train");
  if (!tests.length) return null;
  const gains = ["base", "warm_start"].map((stage) => [stage, result?.gain[`final_over_${stage}`]]);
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
  const rows = [...tests.map(stageRow), ...gains.filter(([, gain]) => gain).map(gainRow)];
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
  return card(
    title,
    remarks.filter(Boolean).join(" "),
    h(".result", table(headings, rows, columns)),
  );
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
  return [
    STAGES[test.stage] + (test.stage === "final" ? ` (step ${count(test.step)})` : ""),
    h("b", percent(test.win_rate)),
    h("span.muted", range(test.win_rate_ci, wholePercent)),
    intervalBar(test.win_rate, test.win_rate_ci, test.stage === "final"),
    percent(test.invalid_rate),
    fixed(test.mean_score),
    fixed(test.mean_reward),
  ];
}

function gainRow([stage, { win_rate, invalid_rate, mean_score, mean_reward }]) {
  const change = ({ difference, ci }) =>
    h("span", { title: range(ci, signed) }, signed(difference));
  return [
    `Gain over ${STAGES[stage].toLowerCase()}`,
    h("b", `${points(win_rate.difference)} pts`),
    h("span.muted", range(win_rate.ci, points)),
    verdict(win_rate, "No clear change in wins"),
    h("span", { title: range(invalid_rate.ci, points) }, `${points(invalid_rate.difference)} pts`),
    change(mean_score),
    mean_reward ? change(mean_reward) : NONE,
  ];
}
