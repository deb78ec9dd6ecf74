// Two sets of weights answer the same messages, side by side.

import { Message } from "../games/episode.js";
import { useFollowedEnd } from "../job/scrolling.js";
import { ask, jobPath } from "../lib/api.js";
import { useLifetime } from "../lib/data.js";
import { classes, html, useLayoutEffect, useRef } from "../lib/view.js";
import { Labelled, Select } from "../parts/layout.js";
import { toast } from "../parts/states.js";
import { useChats } from "./chats.js";
import { BASE, WithAdapters, modelName, useWeights } from "./choice.js";

const LEAST_TOKENS = 256;

export const PlaygroundTab = (props) => html`<${WithAdapters} Content=${Playground} ...${props} />`;

function Playground({ job, query, setQuery, checkpoints }) {
  const sides = [
    ["Left weights", "beside", useWeights(job, checkpoints, query.beside ?? BASE)],
    ["Right weights", "weights", useWeights(job, checkpoints, query.weights)],
  ];
  const chats = useChats(sides.map(([, , { value }]) => modelName(job, value)));
  const chosen = Object.fromEntries(sides.map(([, name, { value }]) => [name, value]));
  const column = ([label, name, weights], side) =>
    html`<section class="card stack">
      <${Labelled} label=${label}>
        <${Select}
          name=${name}
          ...${weights}
          onChoose=${(value) => setQuery({ ...chosen, [name]: value })}
        />
      <//>
      <${Chat} chats=${chats} side=${side} />
    </section>`;
  return html`
    <div class="halves">${sides.map(column)}</div>
    <${Composer} job=${job} chats=${chats} />
  `;
}

function Chat({ chats: { exchanges, version }, side }) {
  const box = useRef();
  useFollowedEnd(box, [version]);
  // A message that has just been sent is shown, wherever the reader had scrolled to.
  useLayoutEffect(() => void box.current.scrollTo(0, box.current.scrollHeight), [exchanges.length]);
  const items = exchanges.map(({ content, replies, isDropped }) => {
    const { thought, words, isBusy, isCutOff, isStopped, problem } = replies[side];
    const kind = (name) => classes(name, isDropped && "dropped");
    const said = html`<span class="thought">${thought || null}</span><span>${words || null}</span>`;
    return html`
      <${Message} kind=${kind("from-model")} speaker="You" words=${content} />
      <${Message} kind=${kind("from-game")} speaker="Model" words=${said} aria-busy=${isBusy || null}>
        <div class="notes">
          ${isCutOff && html`<span class="badge forfeit">Cut off</span>`}
          ${isStopped && html`<span class="badge">Stopped</span>`}
          ${problem && html`<span class="problem" role="alert">${problem}</span>`}
        </div>
      <//>
    `;
  });
  return html`<ol class="conversation chat" aria-live="polite" tabindex="0" ref=${box}>${items}</ol>`;
}

/** The fields hold their own text, which no refresh touches. */
function Composer({ job, chats: { isReplying, send, stop, clear } }) {
  const { system_prompt, chat_template_kwargs, max_tokens_per_turn } = job.spec.sampling;
  const [message, lifetime] = [useRef(), useLifetime()];

  async function onSubmit(event) {
    event.preventDefault();
    if (isReplying) return;
    const { system, temperature, tokens } = event.target.elements;
    const [box, content] = [message.current, message.current.value];
    box.value = "";
    if (event.submitter) box.focus(); // since the button is about to be disabled
    const isAnswered = await send(content, {
      system: system.value,
      chat_template_kwargs,
      temperature: temperature.valueAsNumber,
      max_tokens: tokens.valueAsNumber,
    });
    if (!isAnswered) box.value ||= content;
  }

  function onKeyDown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    event.target.form.requestSubmit();
  }

  function onStop() {
    message.current.focus();
    stop();
  }

  async function fillInOpening() {
    try {
      const opening = await randomOpening(job, lifetime);
      const box = message.current;
      // What was typed stays. The opening is left selected, so another one takes its place.
      box.setRangeText(opening, box.selectionStart, box.selectionEnd, "select");
      box.focus();
    } catch (error) {
      if (!lifetime.aborted) toast(error.message);
    }
  }

  const tokens = Math.max(LEAST_TOKENS, max_tokens_per_turn);
  return html`<form class="card stack" onSubmit=${onSubmit}>
    <${Labelled} label="Message to both">
      <textarea
        ref=${message}
        rows="3"
        required
        placeholder="Enter sends. Shift and Enter starts a new line."
        onKeyDown=${onKeyDown}
      />
    <//>
    <div class="actions">
      <button class="primary" disabled=${isReplying}>Send</button>
      <button type="button" disabled=${!isReplying} onClick=${onStop}>Stop</button>
      <button type="button" onClick=${fillInOpening}>Use a game's opening</button>
      <button type="button" onClick=${clear}>Clear</button>
    </div>
    <div class="chat-settings">
      <${Labelled} label="System prompt">
        <textarea name="system" rows="1" placeholder="None" defaultValue=${system_prompt ?? ""} />
      <//>
      <${Labelled} label="Temperature">
        <input name="temperature" type="number" required min="0" max="2" step="any" defaultValue="0" />
      <//>
      <${Labelled} label="Most tokens">
        <input name="tokens" type="number" required min="1" defaultValue=${tokens} />
      <//>
    </div>
    <small>Both sides get these settings, and the job's variables for the chat template.</small>
  </form>`;
}

async function randomOpening(job, signal) {
  const { data } = await ask(jobPath(job.id, "/episodes"), { params: { limit: 20 }, signal });
  const openings = data.flatMap(({ turns }) => turns.slice(0, 1));
  if (!openings.length) throw new Error("The job hasn't kept a game yet.");
  return openings[Math.floor(Math.random() * openings.length)].observation;
}
