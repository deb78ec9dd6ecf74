// The jobs with one label, as a table of what differs and how each did.

import {
  ABOUT_RL_ADDED,
  Best,
  Notes,
  RANKED_BY,
  RL_ADDED,
  rlAdded,
  spread,
} from "../compare/best.js";
import { ask } from "../lib/api.js";
import { useData } from "../lib/data.js";
import { NONE, fixed, percent, sentence } from "../lib/format.js";
import { asText } from "../lib/paths.js";
import { go, link } from "../lib/router.js";
import { html } from "../lib/view.js";
import { rateChange, scoreChange } from "../parts/figures.js";
import { jobLink, nameAndId } from "../parts/job-facts.js";
import { Card, Labelled, PageHead, Select, Table } from "../parts/layout.js";
import { Empty, Pending } from "../parts/states.js";

// A sweep may have 64 jobs to read, and its figures change only with their evaluations.
const SECONDS = 10;
const UNFINISHED = ["queued", "starting", "running", "paused"];
const ABOUT = "Jobs that differ only in their seed share a row. The eval split ranks the rows.";
const ABOUT_FIGURES = "Each figure is a mean over training seeds, ± their standard deviation.";

export function SweepPage({ query: { label, by } }) {
  if (label)
    return html`<${Sweep} label=${label} by=${Object.hasOwn(RANKED_BY, by) ? by : "win_rate"} />`;
  return html`<div class="stack">
    <${PageHead} title="A sweep" about=${ABOUT} />
    <${Empty} title="Which sweep?" advice="Choose a label in the list of jobs.">
      <a class="button" href="#/">Jobs</a>
    <//>
  </div>`;
}

function Sweep({ label, by }) {
  const load = (signal) => ask("v1/comparison", { params: { label, by }, signal });
  const sweep = useData(load, [label, by], { live: isUnfinished, seconds: SECONDS });
  const comparison = sweep.data;
  const measures = Object.entries(RANKED_BY).map(([name, { title }]) => [name, sentence(title)]);
  const rankBy = (chosen) => go(link("/sweep", { label, by: chosen }));

  let content = html`<${Pending} of=${sweep} />`;
  if (comparison)
    content = html`<${Best} comparison=${comparison} />
      ${tables(comparison)}
      <${Notes} comparison=${comparison} />`;
  else if (sweep.error?.status === 404)
    content = html`<${Empty} title="No job has this label" advice=${label}>
      <a class="button" href="#/">Back to jobs</a>
    <//>`;
  return html`<div class="stack">
    <${PageHead} title=${label} about=${ABOUT}>
      <div class="filters">
        <${Labelled} label="Rank by">
          <${Select} choices=${measures} value=${by} onChoose=${rankBy} />
        <//>
        <a class="button" href=${link("/", { label })}>List its jobs</a>
      </div>
    <//>
    ${content}
  </div>`;
}

const isUnfinished = ({ groups }) =>
  groups.some(({ jobs }) => jobs.some((job) => UNFINISHED.includes(job.status)));

/** Rows that were evaluated in different ways can't be ranked together, so each way has a table. */
function tables(comparison) {
  const { conditions, groups } = comparison;
  return [...Map.groupBy(groups, (group) => group.conditions)].map(([place, alike]) => {
    const hasFigures = place != null;
    return html`<${Card}
      key=${`${place}`}
      class="sweep"
      title=${hasFigures ? "On the eval split" : "Without figures"}
      about=${hasFigures && `${conditions[place]}. ${ABOUT_FIGURES} ${ABOUT_RL_ADDED}`}
    >
      ${groupTable(comparison, alike, hasFigures)}
    <//>`;
  });
}

function groupTable({ settings, by }, groups, hasFigures) {
  const change = by === "win_rate" ? rateChange : scoreChange;
  const figure = (heading, cell) => [heading, "figures-cell", cell];
  const measure = (heading, name, format) =>
    figure(heading, ({ figures }) => spread(figures[name], format));
  const setting = (name) => [
    name,
    "code",
    (group) => (group.settings[name] == null ? NONE : asText(group.settings[name])),
  ];
  const figures = [
    figure(RL_ADDED, ({ jobs }) => rlAdded(jobs.filter((job) => job.counted))),
    measure("Wins", "win_rate", percent),
    measure("Score", "mean_score", fixed),
    measure("Invalid moves", "invalid_rate", percent),
    figure("From the first (95% interval)", ({ difference }) =>
      difference ? change(difference[by]) : NONE,
    ),
  ];
  const columns = [
    ...(hasFigures ? [["Rank", "rank", (group) => group.rank]] : []),
    ...settings.map(setting),
    ...(hasFigures ? figures : []),
    ["Jobs", "seeds", (group) => html`<div class="facts">${group.jobs.map(seedLink)}</div>`],
  ];
  return html`<${Table}
    headings=${columns.map(([heading]) => heading)}
    columns=${columns.map(([, kind]) => kind)}
    rows=${groups.map((group) => columns.map(([, , cell]) => cell(group)))}
    keys=${groups.map((group) => JSON.stringify(group.settings) + group.jobs[0].id)}
  />`;
}

function seedLink(job) {
  const { seed, status, note, rl_note } = job;
  const words = `Seed ${seed}${status === "succeeded" ? "" : `: ${status}`}`;
  return html`<a class="badge ${status}" href=${jobLink(job)} title=${nameAndId(job)}>${words}</a>
    ${(note ?? rl_note) && html`<small>${note ?? rl_note}</small>`}`;
}
