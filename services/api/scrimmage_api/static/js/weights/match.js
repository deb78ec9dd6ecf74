// One game against a model. The service remembers none of it: each request has every move so far.

import { Conversation } from "../games/episode.js";
import { WordleBoard, isWordle } from "../games/wordle.js";
import { ask, postJson } from "../lib/api.js";
import { useData, useLifetime } from "../lib/data.js";
import { html, useLayoutEffect, useRef, useState } from "../lib/view.js";
import { Card, Labelled } from "../parts/layout.js";
import { Pending } from "../parts/states.js";

const VERDICTS = {
  alone: { win: "It won", draw: "A draw", loss: "It lost", forfeit: "It forfeited" },
  against: { win: "You won", draw: "A draw", loss: "You lost", forfeit: "You forfeited" },
};

export function Match({ setup, title }) {
  const lifetime = useLifetime();
  const after = (actions) => ask("v1/play", { ...postJson({ ...setup, actions }), signal: lifetime });
  const opening = useData(() => after([]), []);
  const [later, setLater] = useState();
  const state = later ?? opening.data;
  if (!state) return html`<div class="card"><${Pending} of=${opening} /></div>`;

  const { players, done, outcome, actions } = state;
  const [by, speaker] = players > 1 ? ["you", "You"] : ["model", "Model"];
  const turns = state.turns.filter((turn) => turn.by === by);
  const episode = { turns, outcome, game: setup.game, final_observation: state.observation };
  const onMove = async (move) => setLater(await after([...actions, move]));
  // What the model saw and wrote may hold its cards, so that waits for the end.
  return html`
    <div class="card stack match">
      <div class="stack" aria-live="polite">
        <div class="spread">
          <h2>${title}</h2>
          ${done && html`<span class="badge ${outcome}">${ending(state)}</span>`}
        </div>
        ${isWordle(episode) && html`<${WordleBoard} episode=${episode} />`}
        <${Conversation} episode=${episode} speaker=${speaker} />
      </div>
      ${!done && html`<${MoveForm} onMove=${onMove} />`}
    </div>
    ${done && players > 1 && modelSides(state)}
  `;
}

/** A move that fails stays in its box, to be sent again. */
function MoveForm({ onMove }) {
  const box = useRef();
  const [{ isBusy = false, problem }, setSending] = useState({});
  useLayoutEffect(() => {
    if (!isBusy) box.current.focus();
  }, [isBusy]);

  async function onSubmit(event) {
    event.preventDefault();
    if (isBusy) return;
    const form = event.target;
    setSending({ isBusy: true });
    try {
      await onMove(box.current.value);
      form.reset();
      setSending({});
    } catch (error) {
      setSending({ problem: error.message });
    }
  }

  return html`
    <form class="filters move" onSubmit=${onSubmit}>
      <${Labelled} label="Your move">
        <input ref=${box} required readonly=${isBusy} autocomplete="off" spellcheck=${false} />
      <//>
      <button class="primary" disabled=${isBusy}>Move</button>
    </form>
    <p class="problem" role="alert">${problem}</p>
  `;
}

function ending({ players, outcome, turns }) {
  const last = turns.at(-1);
  if (players > 1 && outcome === "win" && last?.by === "model" && last.invalid)
    return "You won, as the model forfeited";
  return VERDICTS[players > 1 ? "against" : "alone"][outcome] ?? "Game over";
}

function modelSides({ players, roles, turns }) {
  const byModel = turns.filter((turn) => turn.by === "model");
  return [...Map.groupBy(byModel, (turn) => turn.seat)].map(([seat, its]) => {
    const title = players > 2 ? `The model as player ${seat}` : "The model's side";
    return html`<${Card} title=${title} about=${roles[seat]}>
      <${Conversation} episode=${{ turns: its }} />
    <//>`;
  });
}
