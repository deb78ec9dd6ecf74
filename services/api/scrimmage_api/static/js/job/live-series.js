// A job's curves, fetched again only when it has a new event.

import { ask, jobPath } from "../lib/api.js";
import { useData, useLifetime } from "../lib/data.js";
import { useMemo } from "../lib/view.js";
import { isOver } from "../parts/job-facts.js";

/** Gives a function that resolves with the series: the same object, if nothing has happened. */
export function liveSeries(id, signal) {
  let seen, series;
  return async () => {
    const { last_event_id } = await ask(jobPath(id, "/events"), { params: { tail: 1 }, signal });
    if (last_event_id !== seen) series = await ask(jobPath(id, "/series"), { signal });
    seen = last_event_id;
    return series;
  };
}

/** As `useData`, until the job is over. */
export function useSeries(job) {
  const lifetime = useLifetime();
  const latest = useMemo(() => liveSeries(job.id, lifetime), [job.id]);
  return useData(latest, [latest], { live: !isOver(job) });
}

export const stepLine = (series, name) => ({ x: series.steps, y: series.values[name] ?? [] });

/** The evaluations that track progress. `part` picks one game's share of each. */
export function progressLine(series, part = (evaluation) => evaluation) {
  const checks = series.evaluations.filter((each) => each.stage === "train" && part(each));
  return {
    x: checks.map((each) => each.step),
    y: checks.map((each) => part(each).win_rate),
    intervals: checks.map((each) => part(each).win_rate_ci),
  };
}
