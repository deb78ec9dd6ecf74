// A game against a job's weights. A game for one is theirs to play, and the reader's to watch.

import { conversation } from "../games/episode.js";
import { isWordle, wordleBoard } from "../games/wordle.js";
import { ask, postJson } from "../lib/api.js";
import { h, show } from "../lib/dom.js";
import { gameOf, playableGames } from "../parts/job-facts.js";
import { card, labelled, select } from "../parts/layout.js";
import { empty, failure, loading } from "../parts/states.js";
import { modelName, remember, weightsChoice, weightsTitle, withWeights } from "./choice.js";

const SEATS_OF_TWO = ["First", "Second"];
const VERDICTS = {
  alone: { win: "It won", draw: "A draw", loss: "It lost", forfeit: "It forfeited" },
  against: { win: "You won", draw: "A draw", loss: "You lost", forfeit: "You forfeited" },
};

export async function playTab(job, { query, signal }) {
  const offered = (await ask("v1/games", { signal })).data;
  const names = playableGames(job);
  const choice = weightsChoice("weights", query.weights, { withBase: false });
  const game = select(
    { name: "game" },
    names.map((name) => [name, name]),
    query.game,
  );
  const seats = select({ name: "seat" }, []);
  const seat = labelled("Your seat", seats);
  const seed = h("input", {
    name: "seed",
    value: query.seed,
    inputmode: "numeric",
    pattern: "[0-9]{1,9}",
    title: "A whole number of up to 9 digits",
    placeholder: "Any",
    size: 10,
    autocomplete: "off",
  });
  const [start, board] = [h("button.primary"), h(".stack")];
  let playing;

  function offer() {
    const { id, options, players } = gameOf(job, game.value);
    const length = players ?? options.players ?? offered.find((each) => each.id === id)?.players;
    const choices = Array.from({ length }, (_, at) => [
      String(at),
      length === 2 ? SEATS_OF_TWO[at] : `Player ${at}`,
    ]);
    const chosen = Number(seats.value || query.seat);
    seats.replaceChildren(...select({}, choices).children);
    seats.selectedIndex = chosen in choices ? chosen : 0;
    const isForOne = length === 1;
    seat.hidden = isForOne;
    start.textContent = isForOne ? "Watch it play" : "New game";
    if (playing) return;
    const [title, advice] = isForOne
      ? ["Watch it play", "This is a game for one. Choose the weights, and they play a puzzle."]
      : ["Play against it", "Choose the weights and your seat, and start a new game."];
    show(board, h(".card", empty(title, advice)));
  }

  function onsubmit(event) {
    event.preventDefault();
    const chosen = Object.fromEntries(new FormData(form));
    remember(chosen);
    playing?.abort();
    playing = new AbortController();
    const setup = {
      weights: modelName(job, chosen.weights),
      seed: Number(chosen.seed || Math.floor(Math.random() * 1e6)),
      seat: seat.hidden ? 0 : Number(chosen.seat),
      game: game.value,
    };
    const title = `${weightsTitle(chosen.weights)} on seed ${setup.seed}`;
    const ended = AbortSignal.any([signal, playing.signal]);
    board.replaceChildren(match(setup, game.value, title, ended));
  }

  const form = h(
    "form.filters",
    { onsubmit, onchange: offer },
    labelled("Weights", choice.element),
    names.length > 1 && labelled("Game", game),
    seat,
    labelled("Seed", seed),
    start,
  );
  offer();
  return withWeights(h(".stack", form, board), [choice], signal);
}

/** The service remembers no game: each request has every move so far. */
function match(setup, game, title, signal) {
  const [element, story] = [h(".stack"), h(".stack", { "aria-live": "polite" })];
  const move = h("input", { required: true, autocomplete: "off", spellcheck: "false" });
  const [send, problem] = [h("button.primary", "Move"), h("p.problem", { role: "alert" })];
  const form = h("form.filters.move", { onsubmit }, labelled("Your move", move), send);
  let state;

  async function advance(actions) {
    state = await ask("v1/play", { ...postJson({ ...setup, actions }), signal });
    const { players, done, outcome } = state;
    const verdict = done && h(`span.badge.${outcome}`, ending(state));
    show(story, h(".spread", h("h2", title), verdict), told(state, game));
    if (!element.contains(story))
      element.replaceChildren(h(".card.stack.match", story, form, problem));
    form.hidden = done;
    move.value = "";
    move.focus();
    // What it saw and wrote may hold its cards, so that waits for the end.
    if (done && players > 1) element.append(...modelSides(state));
  }

  function begin() {
    show(element, h(".card", loading()));
    advance([]).catch((error) => show(element, h(".card", failure(error, begin))));
  }

  async function onsubmit(event) {
    event.preventDefault();
    [send.disabled, move.readOnly, problem.textContent] = [true, true, ""];
    await advance([...state.actions, move.value]).catch(
      (error) => (problem.textContent = error.message),
    );
    [send.disabled, move.readOnly] = [false, false];
  }

  begin();
  return element;
}

function ending({ players, outcome, turns }) {
  const last = turns.at(-1);
  if (players > 1 && outcome === "win" && last?.by === "model" && last.invalid)
    return "You won, as the model forfeited";
  return VERDICTS[players > 1 ? "against" : "alone"][outcome] ?? "Game over";
}

const side = (state, by) => ({ turns: state.turns.filter((turn) => turn.by === by) });

function modelSides(state) {
  const bySeat = Map.groupBy(side(state, "model").turns, (turn) => turn.seat);
  return [...bySeat].map(([seat, turns]) => {
    const title = state.players > 2 ? `The model as player ${seat}` : "The model's side";
    return card(title, state.roles[seat], conversation({ turns }));
  });
}

function told(state, game) {
  const [by, speaker] = state.players > 1 ? ["you", "You"] : ["model", "Model"];
  const episode = { ...side(state, by), game, final_observation: state.observation };
  return [isWordle(episode) && wordleBoard(episode), conversation(episode, speaker)];
}
