// A job's settings, and how to take its model and games away.

import { h, show } from "../lib/dom.js";
import { asText, flatten } from "../lib/paths.js";
import { card, table } from "../parts/layout.js";

export function detailsTab() {
  const element = h(".halves");
  const update = (job) =>
    show(
      element,
      card("Settings", "With the defaults filled in.", settings(flatten(job.spec), "Setting")),
      h(
        ".stack",
        card(
          "Take it away",
          "Set SCRIMMAGE_URL and SCRIMMAGE_API_KEY first.",
          h(".stack", commands(job)),
        ),
        job.result &&
          card(
            "Versions",
            "What it was trained with.",
            settings(Object.entries(job.result.versions), "Package"),
          ),
      ),
    );
  return { element, update };
}

function settings(entries, heading) {
  return table(
    [heading, "Value"],
    entries.map(([name, value]) => [name, asText(value)]),
    ["", "code"],
  );
}

function commands({ id, status }) {
  const ofTheModel = [
    ["Watch the trained model play", `scrimmage play --job ${id}`],
    ["Write one model that transformers and vLLM load", `scrimmage export ${id} -o model`],
    ["Save the trained weights and the result", `scrimmage download ${id}`],
  ];
  return [
    ...(status === "succeeded" ? ofTheModel : []),
    ["Save its training games as a chat data set", `scrimmage episodes ${id} -o games.jsonl`],
    ["Save its whole folder, with logs and checkpoints", `scrimmage download ${id} --all`],
  ].map(([about, command]) =>
    h("div", h("p", about), h(".command", h("code", command), copyButton(command))),
  );
}

function copyButton(command) {
  async function onclick({ target }) {
    getSelection().selectAllChildren(target.previousSibling);
    // Browsers offer the clipboard only over HTTPS and on localhost.
    const copied = await navigator.clipboard?.writeText(command).then(
      () => true,
      () => false,
    );
    target.textContent = copied ? "Copied" : "Selected";
  }
  return h("button.quiet", { type: "button", onclick, "aria-label": `Copy ${command}` }, "Copy");
}
