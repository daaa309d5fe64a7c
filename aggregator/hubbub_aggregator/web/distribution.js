// A numeric metric's bins and quantiles.

import { colour } from "./charts.js";
import { table } from "./dom.js";
import { MEASURES, barsFor, estimate, shareOrCount, shareTable } from "./figures.js";
import { between, real } from "./format.js";
import { clampedNote } from "./lists.js";

const MOST_TICKS = 6;

export const quantileName = (q) => (q === 0.5 ? "Median" : `p${real(100 * q)}`);

const binName = ({ start, stop }) => between(start, stop, real);

/** Bins are drawn equally wide, which suits a linear scale and a logarithmic one alike. */
export function bins(answer) {
  const { items } = answer;
  const measure = shareOrCount(items);
  const estimates = items.map(measure.of);
  const edges = [...items.map(({ start }) => start), items.at(-1).stop];
  const every = Math.ceil(items.length / MOST_TICKS);
  const ticks = [...edges.keys()].filter((i) => i % every === 0);
  const x = items.map((_, i) => i + 0.5);
  const bars = {
    type: "bar",
    x,
    y: estimates.map(([best]) => best),
    marker: { color: colour("bar"), cornerradius: 3, line: { width: 0 } },
    hoverinfo: "text",
    hovertext: estimates.map(([best, low, high], i) => {
      const interval = between(low, high, measure.form);
      return `${binName(items[i])}<br>${measure.form(best)} (${interval})`;
    }),
  };
  // A trace of their own, because an interval need not be centred on its shrunk estimate.
  const whiskers = {
    x,
    y: estimates.map(([, low, high]) => (low + high) / 2),
    mode: "none",
    hoverinfo: "skip",
    error_y: {
      array: estimates.map(([, low, high]) => (high - low) / 2),
      color: colour("whisker"),
      thickness: 1.25,
      width: items.length > 32 ? 0 : 3,
    },
  };
  return {
    note: `${measure.name} of the values in each bin. Whiskers are 95% intervals.`,
    chart: {
      traces: [bars, whiskers],
      bargap: 0.12,
      hovermode: "x",
      xaxis: { tickvals: ticks, ticktext: ticks.map((i) => real(edges[i])), tickangle: 0 },
      yaxis: { rangemode: "tozero", tickformat: measure === MEASURES.share ? ".3~%" : "" },
    },
    figures: shareTable("Bin", items, binName),
    footnote: clampedNote(answer),
  };
}

export function quantiles(answer) {
  if (!answer.quantiles.length) return { message: "Too few reports held a value to give any." };
  const estimates = answer.quantiles.map(({ value, low, high }) => [value, low, high]);
  const bar = barsFor(estimates);
  const rows = estimates.map((ends, i) => [
    quantileName(answer.quantiles[i].q),
    bar(ends),
    estimate(ends, real),
  ]);
  return {
    note: "p90 is the value that 90% lie under. Whiskers are 95% intervals.",
    figures: table(["Quantile", "", "Value"], rows),
  };
}
