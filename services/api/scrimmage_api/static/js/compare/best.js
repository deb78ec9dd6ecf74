// The job that the eval split chose, which is the only one whose test figures a comparison shows.

import { NONE, fixed, percent, plural, points, range, wholePercent } from "../lib/format.js";
import { html } from "../lib/view.js";
import { rateChange } from "../parts/figures.js";
import { JobId, jobLink, jobName, nameAndId } from "../parts/job-facts.js";
import { Card, Figure } from "../parts/layout.js";

export const RANKED_BY = {
  win_rate: { title: "wins", format: percent },
  mean_score: { title: "score", format: fixed },
};
export const RL_ADDED = "RL added (eval)";
export const ABOUT_RL_ADDED =
  "What RL added is the win rate minus that of the weights that RL started from. It tends to be " +
  "too high, as the same games chose the best step. A job's own page has its test figure.";
const STARTS = { base: "before RL", warm_start: "after the warm start" };

export const spread = ({ mean, sd }, format) =>
  html`<b>${format(mean)}</b>${sd != null && html`<span class="muted"> ± ${format(sd)}</span>`}`;

/** The mean over `jobs`, on the eval split. It is unknown if any one's is. */
export function rlAdded(jobs) {
  if (!jobs.length || jobs.some((job) => job.rl_added == null)) return NONE;
  const total = jobs.reduce((sum, job) => sum + job.rl_added, 0);
  return html`<b>${points(total / jobs.length)} pts</b>`;
}

export function Best({ comparison: { best, groups, by } }) {
  if (!best) return null;
  const { figures, jobs } = groups[best.group];
  const job = jobs.find((each) => each.id === best.job);
  const added = whatRlAdded(best, job);
  if (groups.flatMap((group) => group.jobs).length < 2)
    return added && html`<div class="best">${added}</div>`;

  const { title, format } = RANKED_BY[by];
  const overSeeds = (split, measured) =>
    html`<${Figure}
      label="Its settings' ${split} ${title}"
      note="Over ${plural(measured.seeds, "training seed")}"
    >
      ${spread(measured[by], format)}
    <//>`;
  const own = best.job_test;
  const note = own
    ? `It wins ${percent(own.win_rate)} of test games (${range(own.win_rate_ci, wholePercent)})`
    : `Seed ${job.seed}`;
  const notYet = html`<${Figure}
    label="Its settings' test ${title}"
    note="They are read once every job has ended."
  >
    Not yet
  <//>`;
  return html`<div class="best">
    ${added}
    <${Figure} label=${best.provisional ? "Best so far" : "Best on the eval split"} note=${note}>
      <a href=${jobLink(job)}>${jobName(job)}</a> <${JobId} job=${job} />
    <//>
    ${overSeeds("eval", figures)} ${best.provisional ? notYet : best.test && overSeeds("test", best.test)}
  </div>`;
}

function whatRlAdded({ job_rl, job_test }, job) {
  if (!job_rl) return null;
  const [before, after] = [job_rl.before, job_test].map((test) => percent(test.win_rate));
  const note = `${nameAndId(job)} won ${before} of test games ${STARTS[job_rl.over]}, and ${after} in the end.`;
  return html`<${Figure} label="What RL added, on the test split" note=${job.rl_note ?? note}>
    ${rateChange(job_rl.gain.win_rate)}
  <//>`;
}

export const Notes = ({ comparison: { notes } }) =>
  notes.length > 0 &&
  html`<${Card} title="Before you trust it">
    <ul class="remarks">
      ${notes.map((note) => html`<li>${note}</li>`)}
    </ul>
  <//>`;
