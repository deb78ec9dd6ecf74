// The list of games, in which typing an id chooses exactly that game.

import { html, useRef } from "../lib/view.js";
import { Select } from "../parts/layout.js";

const PAUSE_MILLISECONDS = 1000;

/** Ids such as `reasoning-gym/...` are many, so each prefix is a group after the rest. */
export function gameChoices(games) {
  const grouped = games.map(({ id }) => [id, id, id.match(/^(.+?)\//)?.[1]]);
  return grouped.sort((a, b) => Boolean(a[2]) - Boolean(b[2]));
}

/** A browser's own search ignores case and takes the next match, so `wordle` gives `Wordle-v0`. */
export function GameList(select) {
  const typing = useRef({ text: "", at: -Infinity });

  function onKeyDown(event) {
    if (!/^\S$/.test(event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
    const goesOn = event.timeStamp - typing.current.at < PAUSE_MILLISECONDS;
    const text = (goesOn ? typing.current.text : "") + event.key;
    typing.current = { text, at: event.timeStamp };
    const ids = select.choices.map(([id]) => `${id}`);
    const match = [
      (id) => id === text,
      (id) => id.toLowerCase() === text.toLowerCase(),
      (id) => id.startsWith(text),
      (id) => id.toLowerCase().startsWith(text.toLowerCase()),
    ].reduce((found, fits) => found ?? ids.find(fits), undefined);
    if (!match) return;
    event.preventDefault();
    select.onChoose(match);
  }

  return html`<${Select} ...${select} onKeyDown=${onKeyDown} />`;
}
