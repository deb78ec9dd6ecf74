// The tables of a comparison.

import { NONE, count, fixed, percent } from "../lib/format.js";
import { asText, flatten } from "../lib/paths.js";
import { html } from "../lib/view.js";
import { seriesColour } from "../parts/chart.js";
import { rateChange, scoreChange, verdict, wins } from "../parts/figures.js";
import { JobId, NameLink, StatusBadge, jobName } from "../parts/job-facts.js";
import { Card, Table } from "../parts/layout.js";
import { ABOUT_RL_ADDED, RL_ADDED, rlAdded } from "./best.js";

const FIGURE = "figures-cell";
const RESULTS = ["Job", RL_ADDED, "Before RL", "Eval wins", "Best step", "Invalid moves", "Score"];
const ABOUT_RESULTS = `Each job's best weights on the eval split, with 95% intervals. ${ABOUT_RL_ADDED}`;
const ABOUT_PAIRS =
  "Seed by seed on the eval split, with 95% intervals. They compare these very weights: " +
  "another training seed could change the order.";

const named = (job) => html`<b>${jobName(job)}</b> <${JobId} job=${job} />`;

export function Results({ jobs, comparison }) {
  const compared = comparison.groups.flatMap((group) => group.jobs);
  const rows = jobs.map((job, index) => {
    const found = compared.find((each) => each.id === job.id);
    const { evaluation, note, rl_note } = found;
    return [
      html`<i class="swatch" style=${{ background: `var(--${seriesColour(index)})` }} />
        <${NameLink} job=${job} />
        <div><${StatusBadge} job=${job} /></div>
        <small>${evaluation ? rl_note : note}</small>`,
      rlAdded([found]),
      percent(found.before_rl?.win_rate),
      wins(evaluation),
      count(evaluation?.step),
      percent(evaluation?.invalid_rate),
      fixed(evaluation?.mean_score),
    ];
  });
  const columns = RESULTS.map((_, i) => (i ? FIGURE : "compared"));
  const keys = jobs.map((job) => job.id);
  return html`<${Card} class="results" title="Results" about=${ABOUT_RESULTS}>
    <${Table} headings=${RESULTS} columns=${columns} rows=${rows} keys=${keys} />
  <//>`;
}

export function Pairs({ jobs, comparison }) {
  const name = (id) => named(jobs.find((job) => job.id === id));
  const rows = comparison.pairs.map(({ job, other, difference, note }) => [
    html`${name(job)} minus ${name(other)}<small>${note}</small>`,
    ...(difference
      ? [
          rateChange(difference.win_rate),
          verdict(difference.win_rate),
          scoreChange(difference.mean_score),
        ]
      : [NONE, "", NONE]),
  ]);
  if (!rows.length) return null;
  return html`<${Card} title="Paired differences" about=${ABOUT_PAIRS}>
    <${Table}
      headings=${["Jobs", "Wins", "", "Score"]}
      columns=${["pair", FIGURE, "", FIGURE]}
      rows=${rows}
    />
  <//>`;
}

export function Differences({ jobs }) {
  if (jobs.length < 2) return null;
  const settings = jobs.map((job) => new Map(flatten(job.spec)));
  const paths = new Set(settings.flatMap((each) => [...each.keys()]));
  const rows = [...paths]
    .filter((path) => !/^(name|labels)\b/.test(path))
    .map((path) => [
      path,
      ...settings.map((each) => (each.has(path) ? asText(each.get(path)) : NONE)),
    ])
    .filter(([, ...values]) => new Set(values).size > 1);
  const title = "Settings that differ";
  if (!rows.length)
    return html`<${Card} title=${title} about="None: these jobs have the same settings." />`;
  return html`<${Card} title=${title}>
    <${Table}
      headings=${["Setting", ...jobs.map(named)]}
      columns=${["", ...jobs.map(() => "code")]}
      rows=${rows}
    />
  <//>`;
}
