// Tables of estimates, with a bar and its interval drawn in each row.

import { el, table } from "./dom.js";
import { UNKNOWN, between, count, percent, place, printable, real } from "./format.js";

const clipped = (number, most) => (number == null ? null : Math.min(Math.max(number, 0), most));

/** Each reads an estimate and its interval from an item. */
export const MEASURES = {
  share: {
    name: "Share",
    form: percent,
    of: (item) => [item.share, item.share_low, item.share_high].map((end) => clipped(end, 1)),
  },
  count: {
    name: "Count",
    form: count,
    of: (item) => [item.count, item.low, item.high].map((end) => clipped(end, Infinity)),
  },
  mean: { name: "Mean", form: real, of: (item) => [item.mean, item.mean_low, item.mean_high] },
};

/** Shares are withheld where too few reports held a value. */
export const shareOrCount = (items) =>
  items.some(({ share }) => share != null) ? MEASURES.share : MEASURES.count;

export function estimate([best, low, high], form) {
  if (best == null) return UNKNOWN;
  const interval = [el("span.unseen", ", 95% interval "), between(low, high, form)];
  return [el("span.best", form(best)), low != null && el("small", interval)];
}

export const valueName = (value) => el("bdi.value", { title: printable(value) }, printable(value));

/** A heatmap's cell goes by its centre. */
export const titleOf = (item) =>
  "latitude" in item ? place(item) : (item.members?.[0] ?? item.value);

export function itemName(item) {
  const { members, truncated, aside } = item;
  if (members?.length > 1) return members.map((one) => [el("span.member", valueName(one)), " "]);
  if (aside) return el("em", aside);
  return [valueName(titleOf(item)), truncated && el("small", "and all that begin so")];
}

/** Returns what draws one of these estimates, on a scale that holds zero and all of them. */
export function barsFor(estimates) {
  const ends = [0, ...estimates.flat().filter((end) => end != null)];
  const [least, most] = [Math.min(...ends), Math.max(...ends)];
  const stretch = (selector, ...limits) => {
    const mark = el(selector);
    const [start, stop] = [Math.min(...limits), Math.max(...limits)];
    mark.style.left = `${(100 * (start - least)) / (most - least)}%`;
    mark.style.width = `${(100 * (stop - start)) / (most - least)}%`;
    return mark;
  };
  return ([best, low, high], tone = "plain") =>
    best != null &&
    el(
      `div.track.${tone}`,
      least < 0 && stretch("i.zero", 0),
      stretch("i.bar", 0, best),
      low != null && stretch("i.whisker", low, high),
    );
}

export const mayBeNoise = ({ low }) => low != null && low <= 0;

/** The first measure is the one drawn. */
export function barTable(heading, items, measures) {
  const [drawn] = measures;
  const bar = barsFor(items.map(drawn.of));
  const row = (item) => [
    itemName(item),
    bar(drawn.of(item), item.aside || mayBeNoise(item) ? "faint" : "plain"),
    ...measures.map(({ of, form }) => estimate(of(item), form)),
  ];
  return table([heading, "", ...measures.map(({ name }) => name)], items.map(row));
}

export function shareTable(heading, items, nameOf) {
  const measures = [MEASURES.share, MEASURES.count];
  return table(
    [heading, ...measures.map(({ name }) => name)],
    items.map((item) => [
      nameOf(item),
      ...measures.map(({ of, form }) => estimate(of(item), form)),
    ]),
  );
}
