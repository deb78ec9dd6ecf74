// How a chart looks: uPlot's options, and the intervals and marks that we draw.

import uPlot from "../../vendor/uplot/uPlot.esm.js";
import { count } from "../lib/format.js";
import { colour } from "../lib/theme.js";

const MOST_MARKED_POINTS = 30;
const WHOLE_STEPS = [0, 1, 2, 3, 4, 5].flatMap((power) =>
  [1, 2, 5].map((digit) => digit * 10 ** power),
);

const faded = (name, opacity) => colour(name).replace(")", `, ${opacity})`);

/** `lines()` gives the lines as they are now, since the options outlive each set of data. */
export function plotOptions(lines, { format, isRate, marks, onCursor }) {
  const axis = {
    stroke: colour("muted"),
    font: `11px ${getComputedStyle(document.body).fontFamily}`,
    ticks: { show: false },
    grid: { stroke: colour("grid"), width: 1 },
  };
  return {
    legend: { show: false },
    padding: [10, 14, 0, 0],
    cursor: { y: false, drag: { x: false, y: false } },
    scales: {
      x: { time: false, range: () => [0, Math.max(1, ...lines().map((line) => line.x.at(-1)))] },
      y: { range: () => valueRange(lines(), isRate) },
    },
    axes: [
      {
        ...axis,
        grid: { show: false },
        size: 26,
        incrs: WHOLE_STEPS,
        values: (_, at) => at.map(count),
      },
      { ...axis, size: 50, space: 30, values: (_, at) => at.map(format) },
    ],
    series: [{}, ...lines().map((line, index) => seriesOptions(line, () => lines()[index]))],
    hooks: {
      setCursor: [onCursor],
      drawAxes: [(plot) => lines().forEach((line) => line.intervals && drawIntervals(plot, line))],
      draw: [(plot) => drawMarks(plot, marks())],
    },
  };
}

function seriesOptions(line, latest) {
  const stroke = line.faint ? faded(line.colour, 0.6) : colour(line.colour);
  // One value makes no line, however many steps have none.
  const values = () => latest()?.y.filter((value) => value != null) ?? [];
  const isMarked = () => values().length <= (line.intervals ? MOST_MARKED_POINTS : 1);
  return {
    stroke,
    width: line.faint ? 1.5 : 2,
    spanGaps: true,
    points: { show: isMarked, size: 6, fill: stroke },
  };
}

function valueRange(lines, isRate) {
  const values = lines
    .flatMap((line) => [line.y, line.intervals ?? []].flat(2))
    .filter((v) => v != null);
  const [least, most] = [Math.min(0, ...values), Math.max(0, ...values)];
  if (isRate) return [0, Math.min(1, Math.max(0.05, most * 1.1))];
  return least === most ? [0, 1] : uPlot.rangeNum(least, most, 0.1, true);
}

function drawMarks(plot, marks) {
  const { ctx, bbox } = plot;
  const gap = 4 * devicePixelRatio;
  ctx.save();
  ctx.font = `${11 * devicePixelRatio}px ${getComputedStyle(document.body).fontFamily}`;
  [ctx.textAlign, ctx.textBaseline] = ["left", "top"];
  // A label that would run into the next mark shrinks to its last word.
  let free = bbox.left + bbox.width;
  for (const { label, x } of marks.toReversed()) {
    const left = Math.round(plot.valToPos(x, "x", true));
    ctx.fillStyle = faded("muted", 0.6);
    ctx.fillRect(left, bbox.top, devicePixelRatio, bbox.height);
    ctx.fillStyle = colour("muted");
    const fits = (words) => left + gap + ctx.measureText(words).width <= free;
    ctx.fillText([label, label.split(" ").at(-1)].find(fits) ?? "", left + gap, bbox.top);
    free = left;
  }
  ctx.restore();
}

function drawIntervals(plot, line) {
  const edge = (side) =>
    line.x.map((x, i) => [
      plot.valToPos(x, "x", true),
      plot.valToPos(line.intervals[i][side], "y", true),
    ]);
  const [low, high] = [edge(0), edge(1)];
  const band = new Path2D();
  for (const point of [...low, ...high.toReversed()]) band.lineTo(...point);
  plot.ctx.save();
  plot.ctx.fillStyle = faded(line.colour, 0.13);
  plot.ctx.fill(band);
  // One evaluation makes no band, so a few are also drawn as whiskers.
  if (low.length <= MOST_MARKED_POINTS) {
    plot.ctx.fillStyle = faded(line.colour, 0.45);
    const half = devicePixelRatio;
    low.forEach(([x, y], i) => plot.ctx.fillRect(x - half, y, 2 * half, high[i][1] - y));
  }
  plot.ctx.restore();
}
