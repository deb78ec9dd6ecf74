// A line chart over steps. A line is `{label, colour, x, y}`, and may have `intervals` or be `faint`.
// A mark is `{label, x}`, and is drawn as an upright rule.

import uPlot from "../../vendor/uplot/uPlot.esm.js";
import { count, range } from "../lib/format.js";
import { theme } from "../lib/theme.js";
import { classes, html, useLayoutEffect, useRef, useState, useStore } from "../lib/view.js";
import { plotOptions } from "./plot-options.js";

export const seriesColour = (index) => `series-${index % 8}`;

export function Chart({ title, about, format, height = 170, isRate = false, lines, marks = [] }) {
  const drawn = lines.filter((line) => line.y.some((value) => value != null));
  const [step, setStep] = useState();
  const { area, plot } = usePlot(drawn, marks, { format, height, isRate, onCursor: setStep });
  const last = drawn.length && count(Math.max(...drawn.map((line) => line.x.at(-1))));
  const description = [
    `${title}, ${last ? `to step ${last}` : "no data yet"}`,
    ...marks.map(({ label, x }) => `${label} from step ${count(x)}`),
  ];
  return html`<figure class="card chart">
    <figcaption>
      <h2>${title}</h2>
      <p class="muted">${about}</p>
    </figcaption>
    <div
      ref=${area}
      class=${classes("plot", !drawn.length && "waiting")}
      style=${{ height: `${height}px` }}
      role="img"
      aria-label=${description.join(". ")}
      tabindex="0"
      onKeyDown=${({ key }) => moveCursor(plot.current, key)}
      onBlur=${() => plot.current?.setCursor({ left: -10, top: -10 })}
    />
    <div class="legend">
      ${drawn.map((line) => legendEntry(line, step, format))}
      ${step != null && html`<span class="at">Step ${count(step)}</span>`}
    </div>
  </figure>`;
}

/** uPlot draws into `area` by itself. It is made anew only when its options have to change. */
function usePlot(lines, marks, { format, height, isRate, onCursor }) {
  const [area, plot, latest] = [useRef(), useRef(), useRef()];
  latest.current = { lines, marks, format };
  const data = () => uPlot.join(latest.current.lines.map((line) => [line.x, line.y]));
  const size = () => ({ width: area.current.clientWidth, height });
  const shape = lines.map((line) => [line.label, line.colour, line.faint, Boolean(line.intervals)]);

  useLayoutEffect(() => {
    if (!lines.length) return;
    const options = plotOptions(() => latest.current.lines, {
      format: (value) => latest.current.format(value),
      isRate,
      marks: () => latest.current.marks,
      onCursor: ({ data, cursor }) => onCursor(data[0][cursor.idx]),
    });
    const made = (plot.current = new uPlot({ ...options, ...size() }, data(), area.current));
    const resizes = new ResizeObserver(() => made.setSize(size()));
    resizes.observe(area.current);
    return () => {
      resizes.disconnect();
      made.destroy();
      plot.current = undefined;
    };
  }, [JSON.stringify(shape), useStore(theme), height, isRate]);
  useLayoutEffect(() => plot.current?.setData(data()), [JSON.stringify([lines, marks])]);
  return { area, plot };
}

function moveCursor(plot, key) {
  const move = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (!move || !plot) return;
  const steps = plot.data[0];
  const step = steps[(plot.cursor.idx ?? steps.length) + move] ?? steps.at(move < 0 ? 0 : -1);
  plot.setCursor({ left: plot.valToPos(step, "x"), top: 0 });
}

/** The value at the cursor's step, or else the latest. */
function legendEntry(line, step, format) {
  const at = line.x.findLastIndex((x, i) => x <= (step ?? Infinity) && line.y[i] != null);
  const interval = line.intervals?.[at] && ` (${range(line.intervals[at], format)})`;
  const earlier = at >= 0 && line.x[at] < step && ` at step ${count(line.x[at])}`;
  return html`<span>
    <i style=${{ background: `var(--${line.colour})` }} />
    ${line.label} <b>${format(line.y[at])}</b>${interval}${earlier}
  </span>`;
}
