// Ask for the API key.

import { request } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { readKey, saveKey } from "../lib/key.js";
import { labelled } from "../parts/layout.js";

export function signInPage(signedIn) {
  const described = { "aria-describedby": "key-problem", autocomplete: "current-password" };
  const input = h("input", { type: "password", required: true, autofocus: true, ...described });
  const remember = h("input", { type: "checkbox" });
  const problem = h(
    "p.problem",
    { id: "key-problem", role: "alert" },
    readKey() && "Your key no longer works.",
  );

  async function onsubmit(event) {
    event.preventDefault();
    const key = input.value.trim();
    try {
      if (!/^[ -~]+$/.test(key))
        throw new Error("That holds characters that no key has. Copy it again.");
      await request("v1/models", { key });
      saveKey(key, remember.checked);
      signedIn();
    } catch (error) {
      problem.textContent = error.status === 401 ? "That key isn't known here." : error.message;
      input.ariaInvalid = "true";
      input.select();
    }
  }

  return h(
    "form.card.sign-in",
    { onsubmit },
    h("h1", "Sign in"),
    h(
      "p.muted",
      "Use the key that you give the command line in ",
      h("code", "SCRIMMAGE_API_KEY"),
      ".",
    ),
    labelled("API key", input),
    problem,
    h("label.check", remember, "Remember it on this device"),
    h("button.primary", "Sign in"),
  );
}
