// What a job's first tab says while it waits for results: warnings, and the work under way.

import { sentence } from "../lib/format.js";
import { html } from "../lib/view.js";
import { Empty, Notice } from "../parts/states.js";

export const Warnings = ({ job, series }) =>
  [...job.warnings, ...series.warnings].filter((each) => each.code !== "paused").map(warning);

function warning({ code, message, time }) {
  const when = new Date(time * 1000).toLocaleString([], {
    dateStyle: "medium",
    timeStyle: "short",
  });
  const title = html`${sentence(code)}<small>${when}</small>`;
  return html`<${Notice} tone="warn" title=${title}>${message}<//>`;
}

/** The work under way, with its progress. `title` stands in while there is none. */
export function UnderWay({ job, activity, title, advice }) {
  if (job.status !== "running" || !activity)
    return html`<${Empty} title=${title} advice=${advice} />`;
  const { phase, done, total } = activity;
  // A bar that has had a value can't go back to having none, so the two kinds have keys.
  const bar =
    total > 1
      ? html`<progress key="share" max=${total} value=${done} aria-label=${phase} />`
      : html`<progress key="busy" aria-label=${phase} />`;
  return html`<${Empty} title=${phase} advice=${advice}>
    <div class="progress running">${bar}</div>
  <//>`;
}
