// Time ranges and steps that suit a metric's window.

import { seconds, spoken } from "./format.js";

const LENGTHS = ["1m", "5m", "15m", "1h", "6h", "1d", "7d", "14d", "30d", "90d", "365d"];
const STEPS = ["5s", "10s", "30s", "1m", "5m", "10m", "30m", "1h", "3h", "6h", "1d", "7d", "14d"];
const USUAL_WINDOWS = 7;
const MOST_POINTS = 48;

function lengths(metric) {
  const [window, kept] = [metric.window, metric.retention].map(seconds);
  const fitting = LENGTHS.filter((length) => seconds(length) >= window && seconds(length) <= kept);
  return fitting.length ? fitting : [metric.window];
}

/** Pairs of a `from` and its name. */
export function presets(metric) {
  if (metric.in_rounds) return [["", "Newest release"]];
  return lengths(metric).map((length) => [`-${length}`, `Last ${spoken(seconds(length))}`]);
}

export function rangeOf(metric, { from, to }) {
  if (from || to || metric.in_rounds) return { from, to };
  const all = lengths(metric);
  const usual = all.find((length) => seconds(length) >= USUAL_WINDOWS * seconds(metric.window));
  return { from: `-${usual ?? all.at(-1)}`, to };
}

export function stepFor(metric, { from, to }) {
  const window = seconds(metric.window);
  const least = (Date.parse(to) - Date.parse(from)) / 1000 / MOST_POINTS;
  const round = [window, ...STEPS.map(seconds)].find((step) => step >= least && !(step % window));
  return `${round ?? Math.ceil(least / window) * window}s`;
}
