// A line chart over steps. A line is `{label, colour, x, y}`, and may have `intervals` or be `faint`.
// A mark is `{label, x}`, and is drawn as an upright rule.

import uPlot from "../../vendor/uplot/uPlot.esm.js";
import { h, show } from "../lib/dom.js";
import { count, range } from "../lib/format.js";
import { plotOptions } from "./plot-options.js";

export const seriesColour = (index) => `series-${index % 8}`;

export function lineChart({ title, about, format, height = 170, isRate = false }, signal) {
  const area = h(".plot", { role: "img", tabindex: 0, style: { height: `${height}px` } });
  const legend = h(".legend");
  const element = h(
    "figure.card.chart",
    h("figcaption", h("h2", title), h("p.muted", about)),
    area,
    legend,
  );
  let plot;
  let [lines, marks] = [[], []];

  function draw(given = lines, givenMarks = marks) {
    marks = givenMarks;
    const shape = (list) => JSON.stringify(list.map((line) => [line.label, line.colour]));
    const drawn = given.filter((line) => line.y.some((value) => value != null));
    if (shape(drawn) !== shape(lines)) discard();
    lines = drawn;
    area.classList.toggle("waiting", !lines.length);
    const last = lines.length && count(Math.max(...lines.map((line) => line.x.at(-1))));
    area.ariaLabel = [
      `${title}, ${last ? `to step ${last}` : "no data yet"}`,
      ...marks.map(({ label, x }) => `${label} from step ${count(x)}`),
    ].join(". ");
    showLegend();
    if (!lines.length || !area.clientWidth) return;
    const data = uPlot.join(lines.map((line) => [line.x, line.y]));
    if (plot) return plot.setData(data);
    const options = plotOptions(() => lines, {
      format,
      isRate,
      marks: () => marks,
      onCursor: showLegend,
    });
    plot = new uPlot({ ...options, width: area.clientWidth, height }, data, area);
  }

  function discard() {
    plot?.destroy();
    plot = undefined;
  }

  /** The values under the cursor, or else the latest. */
  function showLegend() {
    const step = plot?.data[0][plot.cursor.idx];
    const entries = lines.map((line) => {
      const at = line.x.findLastIndex((x, i) => x <= (step ?? Infinity) && line.y[i] != null);
      const swatch = h("i", { style: { background: `var(--${line.colour})` } });
      const interval = line.intervals?.[at] && ` (${range(line.intervals[at], format)})`;
      const earlier = at >= 0 && line.x[at] < step && ` at step ${count(line.x[at])}`;
      return h("span", swatch, `${line.label} `, h("b", format(line.y[at])), interval, earlier);
    });
    show(legend, entries, step != null && h("span.at", `Step ${count(step)}`));
  }

  area.addEventListener("keydown", (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!move || !plot) return;
    const steps = plot.data[0];
    const step = steps[(plot.cursor.idx ?? steps.length) + move] ?? steps.at(move < 0 ? 0 : -1);
    plot.setCursor({ left: plot.valToPos(step, "x"), top: 0 });
  });
  area.addEventListener("blur", () => plot?.setCursor({ left: -10, top: -10 }));
  const resizes = new ResizeObserver(() =>
    plot ? plot.setSize({ width: area.clientWidth, height }) : draw(),
  );
  resizes.observe(area);
  const repaint = () => {
    discard();
    draw();
  };
  addEventListener("themechange", repaint, { signal });
  signal.addEventListener("abort", () => {
    resizes.disconnect();
    setTimeout(discard, 1000); // the old page stays in view while the next one loads
  });
  return { element, draw };
}
