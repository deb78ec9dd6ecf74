// What a job's first tab says while it waits for results: warnings, and the work under way.

import { h } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { empty, notice } from "../parts/states.js";

export const warningNotices = (job, { warnings }) =>
  [...job.warnings, ...warnings].filter((each) => each.code !== "paused").map(warning);

function warning({ code, message, time }) {
  const when = new Date(time * 1000).toLocaleString([], {
    dateStyle: "medium",
    timeStyle: "short",
  });
  return notice("warn", [sentence(code), h("small", when)], message);
}

export function underWay(job, activity, advice) {
  if (job.status !== "running" || !activity) return null;
  const { phase, done, total } = activity;
  const bar = h("progress", { max: total, value: total > 1 ? done : null, "aria-label": phase });
  return empty(phase, advice, h(".progress.running", bar));
}
