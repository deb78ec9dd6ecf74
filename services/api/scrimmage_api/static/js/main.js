// Show the page that the address names, to the owner of the key in use.

import { WHO_AM_I, ask, keyRefusals } from "./lib/api.js";
import { useData } from "./lib/data.js";
import { Owner, apiKey } from "./lib/key.js";
import { useRoute, useTitle } from "./lib/router.js";
import { html, render, useErrorBoundary, useLayoutEffect, useRef, useStore } from "./lib/view.js";
import { CataloguePage } from "./pages/catalogue.js";
import { ComparePage } from "./pages/compare.js";
import { JobPage } from "./pages/job.js";
import { JobsPage } from "./pages/jobs.js";
import { NewJobPage } from "./pages/new-job.js";
import { SignInPage } from "./pages/sign-in.js";
import { SweepPage } from "./pages/sweep.js";
import { Empty, Failure, Pending, Toasts } from "./parts/states.js";
import { Outage, TopBar } from "./parts/top-bar.js";

// A page is given the address's `query`, and the pattern's named groups.
const ROUTES = [
  [/^\/$/, "jobs", JobsPage],
  [/^\/new$/, "new", NewJobPage],
  [/^\/catalogue$/, "catalogue", CataloguePage],
  [/^\/compare$/, "compare", ComparePage],
  [/^\/sweep$/, "compare", SweepPage],
  [
    /^\/jobs\/(?<id>[\w-]+)(?:\/(?<tab>checkpoints|playground|play|games|before-after|logs|details))?$/,
    "jobs",
    JobPage,
  ],
  [/^/, null, LostPage],
];

function App() {
  const { path, query } = useRoute();
  const [pattern, section, Page] = ROUTES.find(([each]) => each.test(path));
  const named = path.match(pattern).groups ?? {};
  const place = named.id ?? path;
  const caller = useData(whoAmI, [useStore(apiKey)], { watch: [useStore(keyRefusals)] });
  const owner = caller.data?.name;
  const main = useArrival(place);

  // A new key has no owner until the service answers, so no page lasts from one key to the next.
  let content = html`<${Pending} of=${caller} />`;
  if (caller.data === null) content = html`<${SignInPage} onSignedIn=${caller.refresh} />`;
  else if (owner)
    content = html`<${Owner.Provider} value=${owner}>
      <${Guarded} key=${place}><${Page} query=${query} ...${named} /><//>
    <//>`;
  return html`
    <button class="skip primary" onClick=${() => main.current.focus()}>Skip to content</button>
    <${TopBar} section=${section} owner=${owner} />
    <${Outage} />
    <main id="main" tabindex="-1" ref=${main}>${content}</main>
    <${Toasts} />
  `;
}

/** Null where a key is needed, or the one in use is refused. */
const whoAmI = (signal) =>
  ask(WHO_AM_I, { signal }).catch((error) => (error.status === 401 ? null : Promise.reject(error)));

/** A new page is read from its top, by the keyboard too. */
function useArrival(place) {
  const [main, last] = [useRef(), useRef(place)];
  useLayoutEffect(() => {
    if (place === last.current) return;
    last.current = place;
    scrollTo(0, 0);
    main.current.focus({ preventScroll: true });
  }, [place]);
  return main;
}

/** A fault in one page leaves the others working. */
function Guarded({ children }) {
  const [error, retry] = useErrorBoundary((fault) => reportError(fault));
  return error ? html`<${Failure} error=${error} retry=${retry} />` : children;
}

function LostPage() {
  useTitle("No such page");
  return html`<${Empty} title="No such page" advice="Check the address.">
    <a class="button" href="#/">Back to jobs</a>
  <//>`;
}

render(html`<${App} />`, document.getElementById("app"));
