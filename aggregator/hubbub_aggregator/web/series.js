// Estimates over time: a line for each, inside a band for its interval.

import { inert, seriesColour, swatch } from "./charts.js";
import { el, table } from "./dom.js";
import { MEASURES, estimate, titleOf, valueName } from "./figures.js";
import { UNKNOWN, between, period, real, seconds, spoken, whole } from "./format.js";
import { quantileName } from "./distribution.js";

const MISSING = [null, null, null];
const BAND_ALPHA = "26";
const TICKS = [
  { dtickrange: [null, 59_999], value: "%H:%M:%S" }, // milliseconds between ticks
  { dtickrange: [60_000, 86_399_999], value: "%H:%M<br>%b %-d" },
  { dtickrange: [86_400_000, null], value: "%b %-d" },
];

/** A line has a name, and reads its estimate from a point. */
function valueLines(points, measure) {
  const named = new Map(points.flatMap(({ items }) => items.map((item) => [item.value, item])));
  return [...named.values()].map((item) => ({
    name: titleOf(item),
    at: ({ items }) => measure.of(items.find(({ value }) => value === item.value) ?? {}),
  }));
}

function numberLines(points) {
  const quantiles = points.find(({ quantiles }) => quantiles.length)?.quantiles ?? [];
  const lines = quantiles.map(({ q }, i) => ({
    name: quantileName(q),
    at: ({ quantiles: { [i]: found } }) => (found ? [found.value, found.low, found.high] : MISSING),
  }));
  return [{ name: "Mean", at: MEASURES.mean.of }, ...lines];
}

/** One outline for each unbroken run, so that no band bridges a step that was withheld. */
function band(times, estimates) {
  const runs = [[]];
  estimates.forEach(([, low], i) => (low == null ? runs.push([]) : runs.at(-1).push(i)));
  const outline = runs.flatMap((run) => [
    ...run.map((i) => [times[i], estimates[i][2]]),
    ...run.toReversed().map((i) => [times[i], estimates[i][1]]),
    [null, null],
  ]);
  return { x: outline.map(([x]) => x), y: outline.map(([, y]) => y) };
}

function traces(points, lines, form) {
  const times = points.map(({ from }) => from.replace("Z", "")); // drawn as written: in UTC
  return lines.flatMap(({ name, at }, i) => {
    const [estimates, color] = [points.map(at), seriesColour(i)];
    const text = estimates.map(
      ([best, low, high]) => `${inert(name)}  ${form(best)} (${between(low, high, form)})`,
    );
    return [
      {
        ...band(times, estimates),
        mode: "none",
        fill: "toself",
        fillcolor: color + BAND_ALPHA,
        hoverinfo: "skip",
      },
      {
        x: times,
        y: estimates.map(([best]) => best),
        text,
        mode: "lines+markers",
        line: { color, width: 2 },
        marker: { size: 5 },
        hovertemplate: "%{text}<extra></extra>",
      },
    ];
  });
}

function reportsOf({ reports, withheld, incomplete }) {
  const remark = [withheld && reports && "withheld", incomplete && "incomplete"].filter(Boolean);
  return [whole(reports), remark.length && el("small", remark.join(", "))];
}

export function series({ points, step }, metric, measure) {
  const numeric = metric.kind === "numeric";
  const lines = numeric ? numberLines(points) : valueLines(points, measure);
  const form = numeric ? real : measure.form;
  if (!lines.some(({ at }) => points.some((point) => at(point)[0] != null))) {
    return { message: "No single step has enough reports, or a value that stands out, to draw." };
  }
  const row = (point) => [
    period(point, metric),
    reportsOf(point),
    ...lines.map(({ at }) => (point.withheld ? UNKNOWN : estimate(at(point), form))),
  ];
  return {
    note: `One point per ${spoken(seconds(step))}. Bands are 95% intervals.`,
    chart: {
      traces: traces(points, lines, form),
      hovermode: "x unified",
      xaxis: {
        type: "date",
        nticks: 6,
        tickformatstops: TICKS,
        spikethickness: 1,
        spikedash: "dot",
      },
      yaxis: { rangemode: "tozero", tickformat: form === MEASURES.share.form ? ".3~%" : ",~f" },
    },
    legend: lines.map(({ name }, i) => el("li", swatch(seriesColour(i)), valueName(name))),
    figures: table(
      ["Time (UTC)", "Reports", ...lines.map(({ name }) => valueName(name))],
      points.map(row),
    ),
    footnote:
      points.some(({ withheld }) => withheld) && "A step with too few reports has no point.",
  };
}
