// A job at a glance: warnings, headline figures, the result and the curves.

import { h, show } from "../lib/dom.js";
import {
  count,
  duration,
  fixed,
  number,
  percent,
  plural,
  range,
  sentence,
  wholePercent,
} from "../lib/format.js";
import { UNSCORED } from "../parts/figures.js";
import { STAGES, isOver, lastTest, ofTheModel, progressBar } from "../parts/job-facts.js";
import { figure } from "../parts/layout.js";
import { empty, notice } from "../parts/states.js";
import { curves } from "./curves.js";
import { liveSeries } from "./live-series.js";
import { underWay, warningNotices } from "./news.js";
import { resultCards } from "./result.js";

export function overviewTab(first, { signal }) {
  const [warnings, waiting, result, testsSoFar] = [1, 2, 3, 4].map(() => h(".stack"));
  const figures = h(".figures");
  const charts = curves(first, signal);
  const latest = liveSeries(first.id, signal);
  let drawn;

  async function update(job) {
    const series = await latest();
    const hasSteps = series.steps.length > 0;
    show(warnings, warningNotices(job, series), unscoredNotice(series));
    show(figures, hasSteps && headlines(job, series));
    // The result leads once there is one. Until then, the charts are the news.
    const tests = resultCards(job, series.evaluations);
    show(result, job.result && tests);
    show(testsSoFar, !job.result && tests);
    show(waiting, !hasSteps && !job.result && h(".card", noSteps(job, series.activity)));
    charts.element.hidden = !hasSteps;
    if (series !== drawn) charts.draw((drawn = series));
  }

  return {
    element: h(".stack", warnings, figures, waiting, result, charts.element, testsSoFar),
    update,
  };
}

function unscoredNotice({ last_step }) {
  const unscored = last_step?.totals.unscored_episodes;
  const title = `${plural(unscored, "training episode")} unscored`;
  return unscored > 0 && notice("warn", title, UNSCORED, " It isn't trained on.");
}

function noSteps(job, activity) {
  if (isOver(job)) return empty("No steps", "The job ended before its first training step.");
  const advice = "Charts appear with the first training step.";
  return underWay(job, activity, advice) ?? empty("No steps yet", advice);
}

function headlines(job, series) {
  const last = (name) => series.values[name]?.findLast((value) => value != null);
  const checked = lastTest(job) ?? series.evaluations.findLast(ofTheModel);
  const interval =
    checked &&
    `${range(checked.win_rate_ci, wholePercent)} · ${STAGES[checked.stage].toLowerCase()}`;
  const span = series.steps_per_point > 1 ? "in the latest steps" : "in the latest step";
  return [
    figure("Steps", progressBar(job), timing(job, series)),
    figure("Win rate", percent(checked?.win_rate ?? last("win_rate")), interval ?? span),
    figure(
      "Reward",
      fixed(last("reward")),
      `${percent(last("invalid_rate"))} invalid moves ${span}`,
    ),
    figure(
      "Tokens a second",
      number(last("sampled_tokens_per_second")),
      series.last_step && `${plural(series.last_step.totals.episodes, "episode")} played`,
    ),
  ];
}

function timing(job, { values, activity }) {
  if (isOver(job))
    return `Ran for ${duration((new Date(job.finished_at) - new Date(job.started_at)) / 1000)}`;
  if (job.status !== "running") return sentence(job.status);
  const left = job.spec.training.steps - job.step;
  if (left <= 0)
    return activity
      ? `${activity.phase}: ${count(activity.done)} of ${count(activity.total)}`
      : "Finishing";
  const recent = values.seconds.slice(-10);
  return `About ${duration((left * recent.reduce((sum, each) => sum + each)) / recent.length)} left`;
}
