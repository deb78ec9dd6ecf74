// Set up a game against a job's weights. A game for one is theirs to play, and the reader's to watch.

import { ask } from "../lib/api.js";
import { useData } from "../lib/data.js";
import { html, useState } from "../lib/view.js";
import { gameOf, playableGames } from "../parts/job-facts.js";
import { Labelled, Select } from "../parts/layout.js";
import { Empty, Pending } from "../parts/states.js";
import { WithAdapters, modelName, useWeights, weightsTitle } from "./choice.js";
import { Match } from "./match.js";

const SEATS_OF_TWO = ["First", "Second"];

export function PlayTab(props) {
  const loaded = useData((signal) => ask("v1/games", { signal }), []);
  if (!loaded.data) return html`<${Pending} of=${loaded} />`;
  return html`<${WithAdapters} Content=${Play} offered=${loaded.data.data} ...${props} />`;
}

function Play({ job, query, setQuery, checkpoints, offered }) {
  const [seed, setSeed] = useState(query.seed ?? "");
  const [match, setMatch] = useState();
  const weights = useWeights(job, checkpoints, query.weights, { withBase: false });
  const names = playableGames(job);
  const game = names.includes(query.game) ? query.game : names[0];
  const seats = seatsOf(gameOf(job, game), offered);
  const seat = seats.findLast(([at]) => !at || `${at}` === query.seat)?.[0] ?? 0;
  const isForOne = seats.length === 1;

  function onSubmit(event) {
    event.preventDefault();
    setQuery({ weights: weights.value, seed });
    const setup = {
      weights: modelName(job, weights.value),
      seed: Number(seed || Math.floor(Math.random() * 1e6)),
      seat,
      game,
    };
    const title = `${weightsTitle(weights.value)} on seed ${setup.seed}`;
    setMatch({ key: (match?.key ?? 0) + 1, setup, title });
  }

  const choice = (label, name, { choices, value }) =>
    html`<${Labelled} label=${label}>
      <${Select}
        name=${name}
        choices=${choices}
        value=${value}
        onChoose=${(chosen) => setQuery({ [name]: chosen })}
      />
    <//>`;
  const games = { choices: names.map((name) => [name, name]), value: game };
  const [title, advice] = isForOne
    ? ["Watch it play", "This is a game for one. Choose the weights, and they play a puzzle."]
    : ["Play against it", "Choose the weights and your seat, and start a new game."];
  return html`
    <form class="filters" onSubmit=${onSubmit}>
      ${choice("Weights", "weights", weights)}
      ${names.length > 1 && choice("Game", "game", games)}
      ${!isForOne && choice("Your seat", "seat", { choices: seats, value: seat })}
      <${Labelled} label="Seed">
        <input
          name="seed"
          value=${seed}
          onInput=${({ target }) => setSeed(target.value)}
          inputmode="numeric"
          pattern="[0-9]{1,9}"
          title="A whole number of up to 9 digits"
          placeholder="Any"
          size="10"
          autocomplete="off"
        />
      <//>
      <button class="primary">${isForOne ? "Watch it play" : "New game"}</button>
    </form>
    ${match
      ? html`<${Match} ...${match} />`
      : html`<div class="card"><${Empty} title=${title} advice=${advice} /></div>`}
  `;
}

function seatsOf({ id, options, players }, offered) {
  const length = players ?? options.players ?? offered.find((each) => each.id === id)?.players;
  return Array.from({ length }, (_, at) => [at, length === 2 ? SEATS_OF_TWO[at] : `Player ${at}`]);
}
