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

/** Only a job that took over trained weights has a `start_step`. Its own steps come after that. */
const hasOwnRl = (result) => result.best_step > (result.start_step ?? 0);

export function NoRlNotice({ job: { spec, result } }) {
  if (!result || hasOwnRl(result) || !spec.training.steps) return null;
  const tookOver = result.start_step != null;
  const weights = tookOver ? "the best earlier weights" : "the starting weights";
  const [title, why] =
    result.steps > (result.start_step ?? 0)
      ? ["RL didn't help", `No step of this job beat ${weights} on the eval split`]
      : ["No RL was done", `The job stopped before any step changed ${weights}`];
  const held = tookOver
    ? "They keep any RL from earlier training, but have none of this job's."
    : "This model has none of this job's RL in it.";
  return html`<${Notice} tone="warn" title=${title}>${why}, so those were delivered. ${held}<//>`;
}

/** One card for the job, and one more for each game of a mixture. */
export function ResultCards({ result, evaluations }) {
  const tests = evaluations.filter((each) => each.stage !== "train");
  if (!tests.length) return null;
  // The gain over the warm start is what RL added, so it comes first.
  const gains = ["warm_start", "base"].map((stage) => [stage, result?.gain[`final_over_${stage}`]]);
  const isInherited = result?.best_step > 0 && !hasOwnRl(result);
  const perGame = Object.keys(tests.at(-1).by_game).map((game) =>
    resultCard(
      `In ${game}`,
      tests.map((each) => each.by_game[game]),
      gains.map(([stage, gain]) => [stage, gain?.by_game[game]]),
      isInherited,
    ),
  );
  const remarks = result ? [revisionsNote(result), STOP_REASONS[result.stop_reason]] : [];
  const title = result ? "Result" : "Tests so far";
  return [resultCard(title, tests, gains, isInherited, remarks), perGame];
}

function resultCard(title, tests, gains, isInherited, more = []) {
  const known = gains.filter(([, gain]) => gain);
  const meaning = (stage) => {
    if (isInherited) return "From earlier training, not this job";
    if (stage === "warm_start") return "What RL added";
    return known.length > 1 && "Warm start and RL together";
  };
  const rows = [...tests.map(stageRow), ...known.map((each) => gainRow(each, meaning(each[0])))];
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
  const final = test.step ? ` (step ${count(test.step)})` : " (no RL added)";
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

function gainRow([stage, { win_rate, invalid_rate, mean_score, mean_reward }], meaning) {
  const change = ({ difference, ci }, format = signed, unit = "") =>
    html`<span title=${range(ci, format)}>${format(difference)}${unit}</span>`;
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
