// Panels that list values: how common they are, their means, and what rose or fell.

import { el, table } from "./dom.js";
import {
  MEASURES,
  barTable,
  barsFor,
  estimate,
  itemName,
  mayBeNoise,
  shareOrCount,
} from "./figures.js";
import { between, percent, period, real, sentence, whole } from "./format.js";

const NOTHING = "Nothing stands out from the noise yet. That takes more reports.";

const byCount = (items) => items.toSorted((a, b) => (b.count ?? -1) - (a.count ?? -1));

export const clampedNote = ({ clamped_to: [least, most] }) =>
  `Values outside ${real(least)} to ${real(most)} count as the nearer of the two.`;

function unranked(items) {
  return {
    note: "TrieHH releases no counts, so these are in alphabetical order.",
    figures: el(
      "ul.words",
      items.map((item) => el("li", itemName(item))),
    ),
  };
}

function truncationNote(cut) {
  if (cut?.hidden == null) return null;
  const hidden = `${percent(cut.hidden)} (${between(cut.low, cut.high, percent)})`;
  return `Sets are cut to ${whole(cut.length)}, which hides ${hidden} of what devices hold. `;
}

export function frequencies(answer, heading, most) {
  if (!answer.items.length) return { message: NOTHING };
  if (answer.ranked === false) return unranked(answer.items);
  const listed = byCount(answer.items).slice(0, most);
  const items = answer.other ? [...listed, { ...answer.other, aside: "Unlisted" }] : listed;
  const drawn = shareOrCount(items);
  const more = answer.items.length - listed.length;
  return {
    note:
      drawn === MEASURES.share
        ? "Of reports with a value, with 95% intervals."
        : "Too few reports held a value to give shares. Whiskers are 95% intervals.",
    figures: barTable(heading, items, [...new Set([drawn, MEASURES.count])]),
    footnote: [
      listed.some(mayBeNoise) && "A pale bar cannot be told from zero. ",
      listed.some(({ count }) => count == null) && "A value with no figures was not measured. ",
      truncationNote(answer.truncation),
      more > 0 && `${whole(more)} more are not shown.`,
    ],
  };
}

export function together(answer, most) {
  const items = answer.items.filter(({ members }) => members.length > 1);
  if (!items.length) return { message: "No values have been found together yet." };
  const larger = { items, truncation: answer.itemset_truncation };
  return frequencies(larger, "Values", most);
}

export function means(answer, most) {
  if (!answer.items.length) return { message: NOTHING };
  const items = byCount(answer.items).slice(0, most);
  return {
    note: "The commonest keys first. Whiskers are 95% intervals.",
    figures: barTable("Key", items, [MEASURES.mean]),
    footnote: [
      items.some(({ mean }) => mean == null) && "A key with no mean is too rare to have one. ",
      clampedNote(answer),
    ],
  };
}

function changeRows(items, form, signed) {
  const ends = ({ change, low, high }) => [change, low, high];
  const bar = barsFor(items.map(ends));
  return items.map((item) => [
    [itemName(item), el("small", `${form(item.before)} → ${form(item.after)}`)],
    bar(ends(item), item.change > 0 ? "rose" : "fell"),
    estimate(ends(item), (change) => (change > 0 ? "+" : "") + signed(change)),
  ]);
}

export function changes(answer, metric) {
  const note = `Against ${period(answer.baseline, metric)}, where it stands out from the noise.`;
  if (answer.withheld) return { note, message: sentence(`no comparison: ${answer.withheld}`) };
  if (!answer.items.length) return { note, message: "Nothing changed by more than the noise." };
  const points = (change) => percent(change).replace("%", "");
  const [shares, averages] = ["share", "mean"].map((wanted) =>
    answer.items.filter(({ measure }) => measure === wanted),
  );
  return {
    note,
    figures: [
      averages.length && table(["Mean", "", "Change"], changeRows(averages, real, real)),
      shares.length && table(["Share", "", "Change, points"], changeRows(shares, percent, points)),
    ],
    footnote: answer.baseline.incomplete && "Incomplete: the earlier range lost some reports.",
  };
}
