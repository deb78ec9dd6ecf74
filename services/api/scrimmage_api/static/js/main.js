// Show the page that the address names.

import { h } from "./lib/dom.js";
import { forgetKey, readKey } from "./lib/key.js";
import { installTheme } from "./lib/theme.js";
import { cataloguePage } from "./pages/catalogue.js";
import { comparePage } from "./pages/compare.js";
import { jobPage } from "./pages/job.js";
import { jobsPage } from "./pages/jobs.js";
import { newJobPage } from "./pages/new-job.js";
import { signInPage } from "./pages/sign-in.js";
import { sweepPage } from "./pages/sweep.js";
import { empty, failure, loading } from "./parts/states.js";

const ROUTES = [
  [/^\/?$/, "jobs", jobsPage],
  [/^\/new$/, "new", newJobPage],
  [/^\/catalogue$/, "catalogue", cataloguePage],
  [/^\/compare$/, "compare", comparePage],
  [/^\/sweep$/, "compare", sweepPage],
  [
    /^\/jobs\/([\w-]+)(?:\/(checkpoints|playground|play|games|before-after|logs|details))?$/,
    "jobs",
    jobPage,
  ],
];
const SLOW_MILLISECONDS = 200;

const main = document.getElementById("main");
const signOut = document.getElementById("sign-out");
let visit;

async function route() {
  const isFirst = !visit;
  visit?.abort();
  const { signal } = (visit = new AbortController());
  const [path, search] = location.hash.slice(1).split("?");
  const [pattern, section, page] = ROUTES.find(([each]) => each.test(path)) ?? [
    /^/,
    null,
    lostPage,
  ];
  for (const link of document.querySelectorAll(".top nav a")) {
    link.ariaCurrent = link.dataset.section === section ? "page" : null;
  }
  const focused = document.activeElement.dataset.key;
  const slow = setTimeout(
    () => signal.aborted || main.replaceChildren(loading()),
    SLOW_MILLISECONDS,
  );
  let view;
  try {
    const query = Object.fromEntries(new URLSearchParams(search));
    view = await page({ query, signal }, ...path.match(pattern).slice(1));
  } catch (error) {
    view = errorPage(error);
  }
  clearTimeout(slow);
  if (signal.aborted) return;
  main.replaceChildren(view);
  signOut.hidden = !readKey();
  document.title = `${main.querySelector("h1, h2").textContent} · Scrimmage`;
  // On a narrow screen, the current tab may lie beyond the edge.
  main
    .querySelector(".tabs [aria-current]")
    ?.scrollIntoView({ block: "nearest", inline: "center" });
  const focus = main.querySelector(`[autofocus], [data-key="${CSS.escape(focused)}"]`);
  if (!focus) scrollTo(0, 0);
  if (focus || !isFirst) (focus ?? main).focus({ preventScroll: true });
}

function errorPage(error) {
  if (error.status === 401) return signInPage(route);
  if (error.status !== 404) return failure(error, route);
  return empty("No such job", "It may have been deleted, or belong to another key.", backToJobs());
}

function lostPage() {
  return empty("No such page", "Check the address.", backToJobs());
}

function backToJobs() {
  return h("a.button", { href: "#/" }, "Back to jobs");
}

installTheme(document.getElementById("theme"));
document.getElementById("skip").addEventListener("click", () => main.focus());
signOut.addEventListener("click", () => {
  forgetKey();
  route();
});
addEventListener("hashchange", route);
route();
