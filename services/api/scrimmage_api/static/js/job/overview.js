// A job at a glance: warnings, headline figures, the result and the curves.

import { ask, jobPath, queryString } from "../lib/api.js";
import { useData } from "../lib/data.js";
import { plural } from "../lib/format.js";
import { html } from "../lib/view.js";
import { UNSCORED } from "../parts/figures.js";
import { isOver, jobLink } from "../parts/job-facts.js";
import { Empty, Notice, Pending } from "../parts/states.js";
import { Curves } from "./curves.js";
import { Headlines } from "./headlines.js";
import { useSeries } from "./live-series.js";
import { UnderWay, Warnings } from "./news.js";
import { NoRlNotice, ResultCards } from "./result.js";

export function OverviewTab({ job }) {
  const loaded = useSeries(job);
  const series = loaded.data;
  if (!series) return html`<${Pending} of=${loaded} />`;
  const hasSteps = series.steps.length > 0;
  // The series may be a moment behind the result, and the two must never be mixed.
  const evaluations = job.result?.evaluations.length ? job.result.evaluations : series.evaluations;
  const tests = html`<${ResultCards} result=${job.result} evaluations=${evaluations} />`;
  // The result leads once there is one. Until then, the charts are the news.
  return html`
    <${NoRlNotice} job=${job} />
    <${Warnings} job=${job} series=${series} />
    <${UnscoredNotice} unscored=${series.last_step?.totals.unscored_episodes} />
    ${hasSteps && html`<${Headlines} job=${job} series=${series} evaluations=${evaluations} />`}
    ${!hasSteps && !job.result && html`<div class="card">${noSteps(job, series.activity)}</div>`}
    ${job.result && tests}
    ${hasSteps && html`<${Curves} job=${job} series=${series} />`}
    ${!job.result && tests}
  `;
}

const UnscoredNotice = ({ unscored }) =>
  unscored > 0 &&
  html`<${Notice} tone="warn" title="${plural(unscored, "training episode")} unscored">
    ${UNSCORED} It isn't trained on.
  <//>`;

function noSteps(job, activity) {
  if (isOver(job)) return html`<${EndedEarly} job=${job} />`;
  const advice = "Charts appear with the first training step.";
  return html`<${UnderWay} job=${job} activity=${activity} title="No steps yet" advice=${advice} />`;
}

function EndedEarly({ job }) {
  const params = { stage: "rollout" };
  const { data: page } = useData(
    (signal) => ask(jobPath(job.id, "/episodes"), { params: { ...params, limit: 1 }, signal }),
    [job.id],
  );
  const href = jobLink(job, "games") + queryString(params);
  return html`<${Empty} title="No steps" advice="The job ended before its first training step.">
    ${page?.data[0]?.tied && html`<a class="button" href=${href}>See the games that tied</a>`}
  <//>`;
}
