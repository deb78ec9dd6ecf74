// Browse a job's games, a page at a time. A step's group stays together.

import { sentence } from "../lib/format.js";
import { html, useLayoutEffect, useRef, useState } from "../lib/view.js";
import { STAGES, gameIds, isDataset, isEval, isOver } from "../parts/job-facts.js";
import { Labelled, Select } from "../parts/layout.js";
import { Empty, Pending } from "../parts/states.js";
import { Batches } from "./batch.js";
import { OUTCOMES, STOP_REASONS } from "./episode.js";
import { VERDICTS } from "./graded.js";
import { useEpisodes } from "./paging.js";

const LOOSEN =
  "Loosen a filter. A job keeps one group from each training step, and the first seeds of each " +
  "evaluation.";

export function GamesTab({ job, query, setQuery }) {
  const lists = choiceLists(job);
  const filters = { step: query.step, seed: query.seed };
  for (const [name, , choices] of lists)
    if (Object.hasOwn(choices, query[name])) filters[name] = query[name];
  const loaded = useEpisodes(job, filters);
  const isFiltered = Object.values(filters).some(Boolean);
  return html`
    <${Filters} job=${job} lists=${lists} filters=${filters} onChange=${setQuery} />
    ${loaded.data?.isBehind && html`<${Behind} restart=${loaded.restart} />`}
    ${loaded.data
      ? html`<${GameList} job=${job} loaded=${loaded} isFiltered=${isFiltered} />`
      : html`<${Pending} of=${loaded} />`}
  `;
}

/** Each is a filter's name, the words for leaving it open, and its choices. */
function choiceLists(job) {
  const games = gameIds(job);
  return [
    !isEval(job) && ["stage", "All stages", STAGES],
    ["outcome", "All outcomes", games.every((game) => isDataset(job, game)) ? VERDICTS : OUTCOMES],
    ["stop_reason", "All reasons", STOP_REASONS],
    games.length > 1 && ["game", "All games", Object.fromEntries(games.map((id) => [id, id]))],
  ].filter(Boolean);
}

function Filters({ job, lists, filters, onChange }) {
  const { step = "", seed = "" } = filters;
  const [typed, setTyped] = useState({ step, seed });
  useLayoutEffect(() => setTyped({ step, seed }), [step, seed]);
  const search = (chosen) =>
    onChange({ step: typed.step.trim(), seed: typed.seed.trim(), ...chosen });

  const list = ([name, all, choices]) =>
    html`<${Labelled} label=${sentence(name)}>
      <${Select}
        name=${name}
        choices=${[["", all], ...Object.entries(choices)]}
        value=${filters[name]}
        onChoose=${(value) => search({ [name]: value })}
      />
    <//>`;
  const box = (name, label) =>
    html`<${Labelled} label=${label}>
      <input
        name=${name}
        value=${typed[name]}
        onInput=${({ target }) => setTyped({ ...typed, [name]: target.value })}
        inputmode="numeric"
        placeholder="Any"
        size="8"
        autocomplete="off"
      />
    <//>`;

  function onSubmit(event) {
    event.preventDefault();
    search();
  }

  return html`<form class="filters" onSubmit=${onSubmit}>
    ${lists.map(list)}${box("step", isEval(job) ? "Match" : "Step")}${box("seed", "Seed")}
    <button>Search</button>
  </form>`;
}

function GameList({ job, loaded: { data, lookBack, isLookingBack }, isFiltered }) {
  const { episodes, next, added } = data;
  const list = useRef();
  // The keyboard goes on from the first game that looking back has added.
  useLayoutEffect(() => {
    if (added?.length) [...list.current.querySelectorAll(".episode")].at(-added.length)?.focus();
  }, [added]);

  const more =
    next &&
    html`<button type="button" aria-disabled=${isLookingBack || null} onClick=${lookBack}>
      Look further back
    </button>`;
  if (!episodes.length) {
    const [title, advice] = whyNone(job, next, isFiltered);
    return html`<div class="card"><${Empty} title=${title} advice=${advice}>${more}<//></div>`;
  }
  return html`
    <div class="stack" ref=${list}><${Batches} job=${job} episodes=${episodes} /></div>
    <div class="actions pager">
      ${next && added?.length === 0 && html`<small>None in that stretch.</small>`}${more}
    </div>
  `;
}

const Behind = ({ restart }) =>
  html`<div class="card spread behind" role="status">
    This list has stopped following the job, to keep your place.
    <button type="button" onClick=${restart}>Show the newest games</button>
  </div>`;

function whyNone(job, next, isFiltered) {
  if (next) return ["None in the latest steps", "Earlier steps may have some."];
  if (isFiltered) return ["No games match", LOOSEN];
  if (isOver(job)) return ["No games", "The job ended before it kept any."];
  return ["No games yet", "They appear after the first evaluation or training step."];
}
