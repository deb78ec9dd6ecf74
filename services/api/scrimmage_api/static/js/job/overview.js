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
import { STAGES, isOver, lastTest, ofTheModel, progressBar } from "../parts/job-facts.js";
import { empty, notice } from "../parts/states.js";
import { curves } from "./curves.js";
import { liveSeries } from "./live-series.js";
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
    show(warnings, series.warnings.filter((each) => each.code !== "paused").map(warning));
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

function warning({ code, message, time }) {
  const when = new Date(time * 1000).toLocaleString([], {
    dateStyle: "medium",
    timeStyle: "short",
  });
  return notice("warn", [sentence(code), h("small", when)], message);
}

function noSteps(job, activity) {
  if (isOver(job)) return empty("No steps", "The job ended before its first training step.");
  if (job.status !== "running" || !activity)
    return empty("No steps yet", "Charts appear with the first training step.");
  const { phase, done, total } = activity;
  const bar = h("progress", { max: total, value: total > 1 ? done : null, "aria-label": phase });
  return empty(phase, "Charts appear with the first training step.", h(".progress.running", bar));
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

function figure(label, value, note) {
  return h(".card.figure", h("span.muted", label), h(".value", value), h("small", note));
}
