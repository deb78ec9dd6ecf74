// The tables under a comparison's chart.

import { h } from "../lib/dom.js";
import { NONE, percent, points, range, wholePercent } from "../lib/format.js";
import { asText, flatten } from "../lib/paths.js";
import { seriesColour } from "./chart.js";
import { jobLink, lastTest, statusBadge } from "./job-facts.js";
import { card, table } from "./layout.js";

export function results(jobs, names) {
  const rows = jobs.map((job, index) => {
    const test = lastTest(job);
    const gain = job.result?.gain.final_over_base?.win_rate;
    const swatch = h("i.swatch", { style: { background: `var(--${seriesColour(index)})` } });
    return [
      h("a.name", { href: jobLink(job) }, swatch, names[index]),
      statusBadge(job),
      test
        ? [
            h("b", percent(test.win_rate)),
            h("span.muted", ` (${range(test.win_rate_ci, wholePercent)})`),
          ]
        : NONE,
      gain
        ? [`${points(gain.difference)} pts`, h("span.muted", ` (${range(gain.ci, points)})`)]
        : NONE,
    ];
  });
  const columns = ["", "", "figures-cell", "figures-cell"];
  return card(
    "Results",
    "On the test split, with 95% intervals.",
    table(["Job", "Status", "Wins", "Gain over base"], rows, columns),
  );
}

export function differences(jobs, names) {
  if (jobs.length < 2) return null;
  const settings = jobs.map((job) => new Map(flatten(job.spec)));
  const paths = new Set(settings.flatMap((each) => [...each.keys()]));
  paths.delete("name");
  const rows = [...paths]
    .map((path) => [
      path,
      ...settings.map((each) => (each.has(path) ? asText(each.get(path)) : NONE)),
    ])
    .filter(([, ...values]) => new Set(values).size > 1);
  if (!rows.length) return card("Settings that differ", "None: these jobs have the same settings.");
  return card(
    "Settings that differ",
    null,
    table(["Setting", ...names], rows, ["", ...jobs.map(() => "code")]),
  );
}
