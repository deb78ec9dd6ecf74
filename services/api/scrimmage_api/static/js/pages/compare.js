// Several jobs on one chart, with their results and the settings in which they differ.

import { Best, Notes } from "../compare/best.js";
import { Differences, Pairs, Results } from "../compare/tables.js";
import { liveSeries, progressLine, stepLine } from "../job/live-series.js";
import { ask, jobPath } from "../lib/api.js";
import { useData } from "../lib/data.js";
import { number, percent } from "../lib/format.js";
import { go, link } from "../lib/router.js";
import { html } from "../lib/view.js";
import { Chart, seriesColour } from "../parts/chart.js";
import { JobId, gameIds, isEval, isOver, jobName, nameAndId } from "../parts/job-facts.js";
import { Card, Labelled, PageHead, Select } from "../parts/layout.js";
import { Empty, Notice, Pending } from "../parts/states.js";

const MOST_JOBS = 8;
const rate = { format: percent, isRate: true };
const MEASURES = {
  win_rate: { title: "Win rate in training", ...rate },
  checks: {
    title: "Win rate in progress checks",
    about: "On the eval split, with 95% intervals.",
    ...rate,
  },
  reward: {
    title: "Reward",
    about: "Comparable only between jobs with the same reward weights.",
    format: number,
  },
  mean_score: { title: "Score", format: number },
  invalid_rate: { title: "Invalid moves", ...rate },
  entropy: { title: "Entropy", format: number },
  sampled_tokens_per_second: { title: "Tokens a second", format: number },
};

export function ComparePage({ query }) {
  const named = query.jobs?.split(",").filter((id) => /^[\w-]+$/.test(id));
  const ids = [...new Set(named)].slice(0, MOST_JOBS);
  const measure = Object.hasOwn(MEASURES, query.measure) ? query.measure : "win_rate";
  const choose = (changes) => go(link("/compare", { jobs: ids.join(), measure, ...changes }));
  const recent = useData((signal) => ask("v1/jobs", { params: { limit: 50 }, signal }), [], {
    live: true,
    seconds: 10,
  });
  const compared = useData((signal, last) => load(ids, signal, last), [ids.join()], {
    live: ({ jobs }) => !jobs.every(isOver),
    keep: true,
  });
  const trained = recent.data?.data.filter((job) => !isEval(job)) ?? [];
  const known = [...trained, ...(compared.data?.jobs ?? [])];
  const offered = [...new Map(known.map((job) => [job.id, job])).values()];
  const measures = Object.entries(MEASURES).map(([name, { title }]) => [name, title]);

  let content = html`<div class="sidebar">
    <${Picks} jobs=${offered} ids=${ids} onPick=${(picked) => choose({ jobs: picked.join() })} />
    <div class="stack" aria-busy=${compared.isStale}>
      <${Comparison} compared=${compared} measure=${measure} />
    </div>
  </div>`;
  if (!recent.data) content = html`<${Pending} of=${recent} />`;
  else if (!offered.length && !ids.length)
    content = html`<div class="card">
      <${Empty} title="Nothing to compare yet" advice="Jobs appear here once you have sent some.">
        <a class="button" href="#/new">New job</a>
      <//>
    </div>`;
  return html`<div class="stack">
    <${PageHead} title="Compare" about="Several jobs on one chart.">
      <${Labelled} label="Measure">
        <${Select}
          choices=${measures}
          value=${measure}
          onChoose=${(chosen) => choose({ measure: chosen })}
        />
      <//>
    <//>
    ${content}
  </div>`;
}

async function load(ids, signal, last) {
  const sources = last?.sources ?? new Map(ids.map((id) => [id, liveSeries(id, signal)]));
  const found = await Promise.all(ids.map((id) => ask(jobPath(id), { signal }).catch(unlessGone)));
  const jobs = found.filter(Boolean);
  const params = { job: jobs.map((job) => job.id) };
  const [comparison, ...series] = await Promise.all([
    jobs.length > 0 && ask("v1/comparison", { params, signal }),
    ...jobs.map((job) => sources.get(job.id)()),
  ]);
  return { jobs, missing: ids.filter((_, i) => !found[i]), comparison, series, sources };
}

function unlessGone(error) {
  if (error.status !== 404) throw error;
}

function Picks({ jobs, ids, onPick }) {
  const pick = (job) => {
    const isPicked = ids.includes(job.id);
    return html`<label class="check" key=${job.id}>
      <input
        type="checkbox"
        checked=${isPicked}
        disabled=${!isPicked && ids.length === MOST_JOBS}
        onChange=${() => onPick(isPicked ? ids.filter((id) => id !== job.id) : [...ids, job.id])}
      />
      <span>
        ${jobName(job)} <${JobId} job=${job} />
        <small>${gameIds(job).join(" + ")} · ${job.status}</small>
      </span>
    </label>`;
  };
  return html`<${Card} title="Jobs" about="Up to ${MOST_JOBS} at once.">
    <div class="picks">${jobs.map(pick)}</div>
  <//>`;
}

function Comparison({ compared, measure }) {
  if (!compared.data) return html`<${Pending} of=${compared} />`;
  const { jobs, missing, comparison, series } = compared.data;
  const leftOut = missing.map(
    (id) => html`<${Notice} tone="warn" title="No such job">${id} is left out.<//>`,
  );
  if (!jobs.length)
    return html`${leftOut}
      <div class="card">
        <${Empty}
          title="Choose some jobs"
          advice="Tick them in the list to see their curves together."
        />
      </div>`;
  const lines = jobs.map((job, i) => ({
    label: nameAndId(job),
    colour: seriesColour(i),
    ...(measure === "checks" ? progressLine(series[i]) : stepLine(series[i], measure)),
  }));
  return html`
    ${leftOut}
    <${Best} comparison=${comparison} />
    <${Results} jobs=${jobs} comparison=${comparison} />
    <${Chart} ...${MEASURES[measure]} height=${340} lines=${lines} />
    <${Pairs} jobs=${jobs} comparison=${comparison} />
    <${Differences} jobs=${jobs} />
    <${Notes} comparison=${comparison} />
  `;
}
