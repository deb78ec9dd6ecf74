// The games that this service offers, and how far each was checked.

import { ask, queryString } from "../lib/api.js";
import { h, show } from "../lib/dom.js";
import { count, fixed, wholePercent } from "../lib/format.js";
import { checkBadge, corrections, playerCounts } from "../parts/game-facts.js";
import { labelled, pageHead, table } from "../parts/layout.js";
import { empty } from "../parts/states.js";

const HEADINGS = ["Game", "Players", "Checked", "Random score", "Random wins", "Revision"];
const COLUMNS = ["", "figures-cell", "", ...Array(3).fill("figures-cell")];
const ABOUT =
  "Played: to its end, many times, with legal random moves. Verified: also against an " +
  "independent judge. A model has learned a game only once it beats random play.";

export async function cataloguePage({ signal }) {
  const games = (await ask("v1/games", { signal })).data.filter((game) => game.available);
  const list = h(".card");
  const search = h("input", { type: "search", oninput: draw });

  function draw() {
    const words = search.value.trim().toLowerCase();
    const found = games.filter((game) =>
      `${game.id} ${game.description}`.toLowerCase().includes(words),
    );
    const none = empty("No game matches", "Search for a part of its id or its description.");
    show(list, found.length ? table(HEADINGS, found.map(row), COLUMNS) : none);
  }

  draw();
  return h(".stack", pageHead("Catalogue", ABOUT), h(".filters", labelled("Search", search)), list);
}

const row = (game) => [
  [
    h("a.name", { href: `#/new${queryString({ game: game.id })}` }, game.id),
    h("p.muted", game.description),
    game.unsound && h("p.problem", game.unsound),
    corrections(game),
  ],
  playerCounts(game),
  checkBadge(game),
  fixed(game.random_score),
  wholePercent(game.random_win_rate),
  count(game.revision),
];
