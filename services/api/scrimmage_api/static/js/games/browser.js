// Browse a job's games, a page at a time. A step's group stays together.

import { ask, jobPath, queryString } from "../lib/api.js";
import { h, show } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { STAGES, gameIds, isDataset, isEval, jobLink } from "../parts/job-facts.js";
import { labelled, select } from "../parts/layout.js";
import { empty, failure, loading } from "../parts/states.js";
import { batch } from "./batch.js";
import { STOP_REASONS } from "./episode.js";
import { VERDICTS } from "./graded.js";

const PAGE = 32;
const OUTCOMES = ["win", "draw", "loss", "forfeit"];

export async function gamesTab(job, { query, signal }) {
  const [list, foot] = [h(".stack"), h(".stack")];
  const filters = filterBar(job, query, () => {
    wanted = Object.fromEntries(new FormData(filters));
    history.replaceState(null, "", jobLink(job, "games") + queryString(wanted));
    load();
  });
  let wanted = Object.fromEntries(new FormData(filters));
  let episodes, latestLoad;

  async function load(cursor) {
    const mine = (latestLoad = {});
    if (!cursor) {
      episodes = [];
      list.replaceChildren();
    }
    show(foot, loading());
    try {
      const page = await ask(jobPath(job.id, "/episodes"), {
        params: { ...wanted, cursor, limit: PAGE },
        signal,
      });
      if (mine !== latestLoad) return;
      const before = episodes.length;
      episodes.push(...page.data);
      const batches = Map.groupBy(episodes, ({ stage, step, player }) =>
        [step, stage, player].join(),
      );
      list.replaceChildren(...[...batches.values()].map((each) => batch(job, each)));
      show(foot, ending(page));
      if (cursor)
        (list.querySelectorAll(".episode")[before] ?? foot.querySelector("button"))?.focus();
    } catch (error) {
      if (mine === latestLoad)
        show(
          foot,
          h(
            ".card",
            failure(error, () => load(cursor)),
          ),
        );
    }
  }

  function ending({ data, next }) {
    const more =
      next && h("button", { type: "button", onclick: () => load(next) }, "Look further back");
    if (episodes.length)
      return h(".actions.pager", !data.length && next && h("small", "None in that stretch."), more);
    if (next)
      return h(".card", empty("None in the latest steps", "Earlier steps may have some.", more));
    if (Object.values(wanted).some(Boolean))
      return h(
        ".card",
        empty("No games match", "Loosen a filter. A job keeps only some of its games."),
      );
    return h(
      ".card",
      empty("No games yet", "They appear after the first evaluation or training step."),
    );
  }

  /** An empty list fills when its first game comes. One that is being read is left alone. */
  async function update() {
    if (episodes.length || foot.querySelector("button")) return;
    const page = await ask(jobPath(job.id, "/episodes"), {
      params: { ...wanted, limit: 1 },
      signal,
    });
    if (page.data.length) await load();
  }

  await load();
  return { element: h(".stack", filters, list, foot), update };
}

function filterBar(job, query, changed) {
  const choose = (name, all, choices) =>
    labelled(sentence(name), select({ name }, [["", all], ...choices], query[name]));
  const type = (name, label = sentence(name)) =>
    labelled(
      label,
      h("input", {
        name,
        value: query[name],
        inputmode: "numeric",
        placeholder: "Any",
        size: 8,
        autocomplete: "off",
      }),
    );
  const games = gameIds(job);
  const outcomes = games.every((game) => isDataset(job, game))
    ? Object.entries(VERDICTS)
    : OUTCOMES.map((each) => [each, sentence(each)]);
  const onsubmit = (event) => {
    event.preventDefault();
    changed();
  };
  return h(
    "form.filters",
    { onchange: ({ target }) => target.tagName === "SELECT" && changed(), onsubmit },
    !isEval(job) && choose("stage", "All stages", Object.entries(STAGES)),
    choose("outcome", "All outcomes", outcomes),
    choose("stop_reason", "All reasons", Object.entries(STOP_REASONS)),
    games.length > 1 &&
      choose(
        "game",
        "All games",
        games.map((each) => [each, each]),
      ),
    isEval(job) ? type("step", "Match") : type("step"),
    type("seed"),
    h("button", "Search"),
  );
}
