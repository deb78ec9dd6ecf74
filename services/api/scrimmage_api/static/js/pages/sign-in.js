// Ask for the API key.

import { WHO_AM_I, request } from "../lib/api.js";
import { apiKey, saveKey } from "../lib/key.js";
import { useTitle } from "../lib/router.js";
import { html, useLayoutEffect, useRef, useState } from "../lib/view.js";
import { Labelled } from "../parts/layout.js";

export function SignInPage({ onSignedIn }) {
  const [input, remember] = [useRef(), useRef()];
  const [problem, setProblem] = useState(apiKey.get() && "Your key no longer works.");
  useTitle("Sign in");
  useLayoutEffect(() => input.current.focus(), []);

  async function signIn(event) {
    event.preventDefault();
    const [key, isRemembered] = [input.current.value.trim(), remember.current.checked];
    try {
      if (!/^[ -~]+$/.test(key))
        throw new Error("That holds characters that no key has. Copy it again.");
      await request(WHO_AM_I, { key });
      saveKey(key, isRemembered);
      onSignedIn();
    } catch (error) {
      setProblem(error.status === 401 ? "That key isn't known here." : error.message);
      input.current?.select();
    }
  }

  return html`<form class="card sign-in" onSubmit=${signIn}>
    <h1>Sign in</h1>
    <p class="muted">Use the key that you give the command line in <code>SCRIMMAGE_API_KEY</code>.</p>
    <${Labelled} label="API key">
      <input
        ref=${input}
        type="password"
        required
        autocomplete="current-password"
        aria-describedby="key-problem"
        aria-invalid=${Boolean(problem)}
        onInput=${() => setProblem(null)}
      />
    <//>
    <p class="problem" id="key-problem" role="alert">${problem}</p>
    <label class="check"><input ref=${remember} type="checkbox" />Remember it on this device</label>
    <button class="primary">Sign in</button>
  </form>`;
}
