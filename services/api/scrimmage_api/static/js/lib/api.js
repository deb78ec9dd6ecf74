// Requests to the service. Paths are relative, so the dashboard works under any prefix.

import { apiKey } from "./key.js";
import { store } from "./view.js";

/** The errors that keep a page from being current, which the banner shows. */
export const outages = store([]);
/** How often the key in use was refused, so that a key that is withdrawn leads to signing in. */
export const keyRefusals = store(0);

/** Gives the function that ends it. */
export function reportOutage(error) {
  outages.set([...outages.get(), error]);
  return () => outages.set(outages.get().filter((each) => each !== error));
}

export class Refusal extends Error {
  /** `code` is the service's own, so it is missing where a proxy answered, or nothing did. */
  constructor(status, message, problems = [], code) {
    super(message);
    Object.assign(this, { status, problems, code });
  }
}

export const WHO_AM_I = "v1/whoami";
export const jobPath = (id, rest = "") => `v1/jobs/${encodeURIComponent(id)}${rest}`;

/** A list gives its name once for each value. */
export function queryString(params) {
  const given = Object.entries(params)
    .flatMap(([name, values]) => [values].flat().map((value) => [name, value]))
    .filter(([, value]) => value != null && value !== "");
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

export const postJson = (body) => ({
  method: "POST",
  headers: { "Content-Type": "application/json" },
  body: JSON.stringify(body),
});

/** Past the key's rate limit, this waits for as long as the service says, and asks again. */
export async function request(path, { key = apiKey.get(), ...options } = {}) {
  for (;;) {
    try {
      return await requestOnce(path, key, options);
    } catch (error) {
      if (error.status === 401 && key === apiKey.get() && path !== WHO_AM_I)
        keyRefusals.set(keyRefusals.get() + 1);
      if (!error.retryAfter) throw error;
      const endOutage = reportOutage(error);
      await new Promise((resolve) => setTimeout(resolve, error.retryAfter * 1000));
      endOutage();
    }
  }
}

async function requestOnce(path, key, { params = {}, headers = {}, ...options }) {
  if (key) headers = { ...headers, Authorization: `Bearer ${key}` };
  let response;
  try {
    response = await fetch(path + queryString(params), { headers, cache: "no-store", ...options });
  } catch (error) {
    if (error.name === "AbortError") throw error;
    throw new Refusal(0, "The service can't be reached. Check that it is running.");
  }
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  const message = error?.message ?? `The service answered with status ${response.status}.`;
  const refusal = new Refusal(response.status, message, error?.problems, error?.code);
  // The second is OpenAI's word for it.
  if (["rate_limited", "rate_limit_exceeded"].includes(error?.code))
    refusal.retryAfter = +response.headers.get("Retry-After");
  throw refusal;
}

export async function ask(path, options) {
  return JSON.parse(await (await request(path, options)).text(), keepSeedsExact);
}

/** Training seeds go up to 2^63, which a JavaScript number would round. */
function keepSeedsExact(name, value, context) {
  return name === "seed" && value > Number.MAX_SAFE_INTEGER ? (context?.source ?? value) : value;
}
