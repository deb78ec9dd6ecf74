// The games that this service offers, and how far each was checked.

import { ask } from "../lib/api.js";
import { useData } from "../lib/data.js";
import { count, fixed, wholePercent } from "../lib/format.js";
import { go, link } from "../lib/router.js";
import { html } from "../lib/view.js";
import { CheckBadge, Corrections, playerCounts } from "../parts/game-facts.js";
import { Labelled, PageHead, Table } from "../parts/layout.js";
import { Empty, Pending } from "../parts/states.js";

const HEADINGS = ["Game", "Players", "Checked", "Random score", "Random wins", "Revision"];
const COLUMNS = ["game", "figures-cell", "", ...Array(3).fill("figures-cell")];
const ABOUT =
  "Played: to its end, many times, with legal random moves. Verified: also against an " +
  "independent judge. A model has learned a game only once it beats random play.";

export function CataloguePage({ query: { search = "" } }) {
  const listing = useData((signal) => ask("v1/games", { signal }), []);
  const onInput = ({ target }) =>
    go(link("/catalogue", { search: target.value }), { replace: true });
  return html`<div class="stack">
    <${PageHead} title="Catalogue" about=${ABOUT} />
    <div class="filters">
      <${Labelled} label="Search"><input type="search" value=${search} onInput=${onInput} /><//>
    </div>
    <div class="card catalogue">
      ${listing.data ? matches(listing.data.data, search) : html`<${Pending} of=${listing} />`}
    </div>
  </div>`;
}

function matches(games, search) {
  const words = search.trim().toLowerCase();
  const found = games.filter(
    (game) => game.available && `${game.id} ${game.description}`.toLowerCase().includes(words),
  );
  if (!found.length)
    return html`<${Empty}
      title="No game matches"
      advice="Search for a part of its id or its description."
    />`;
  const keys = found.map((game) => game.id);
  return html`<${Table} headings=${HEADINGS} columns=${COLUMNS} rows=${found.map(row)} keys=${keys} />`;
}

const row = (game) => [
  html`<a class="name" href=${link("/new", { game: game.id })}>${game.id}</a>
    <p class="muted">${game.description}</p>
    ${game.unsound && html`<p class="problem">${game.unsound}</p>`}
    <${Corrections} game=${game} />`,
  playerCounts(game),
  html`<${CheckBadge} game=${game} />`,
  fixed(game.random_score),
  wholePercent(game.random_win_rate),
  count(game.revision),
];
