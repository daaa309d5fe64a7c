// What stands around the panels: headline figures, warnings and the privacy guarantee.

import { el } from "./dom.js";
import {
  between,
  capitalized,
  percent,
  period,
  real,
  roundedUp,
  seconds,
  sentence,
  spoken,
  whole,
} from "./format.js";

const spanOf = (metric) => (metric.in_rounds ? "round" : spoken(seconds(metric.window)));

/** Under central privacy, epsilon is divided among the rounds that build one list. */
const budgetSpanOf = (metric) =>
  metric.privacy.model === "central" ? "run of rounds" : spanOf(metric);

const tile = (name, figure, note) =>
  el("div.card.tile", el("dt", name), el("dd.figure", figure), el("dd", note));

function tiles(metric, answer) {
  const { reports, active, detection_floor: floor, mean, privacy } = answer;
  const scope = `${capitalized(privacy.model)}, per device and ${budgetSpanOf(metric)}`;
  return el(
    "dl.tiles",
    tile("Reports", whole(reports), `One per device and ${spanOf(metric)}`),
    active != null && tile("With a value", whole(active), "Estimated; the rest were blank"),
    mean != null &&
      tile("Mean", real(mean), `95% interval: ${between(answer.mean_low, answer.mean_high, real)}`),
    floor && tile("Detection floor", percent(floor), "Rarer values may be lost in noise"),
    tile("Privacy", `ε = ${real(privacy.epsilon)}`, scope),
  );
}

function coverage(metric, answer) {
  const versions = answer.versions.length;
  return el(
    "p.coverage",
    el("span", `${period(answer, metric)} UTC`),
    answer.final
      ? el("span.badge.good", "Final")
      : el("span.badge", "Provisional: reports may still arrive"),
    versions > 1 && el("span.badge", `Across ${versions} versions of the metric`),
  );
}

export const blank = (title, ...advice) => el("div.card.blank", el("h2", title), ...advice);

function withheld(metric, answer) {
  if (metric.in_rounds) {
    return blank(
      "Waiting for a release",
      el("p", sentence(answer.withheld)),
      el("p", "This metric runs in rounds. Its results appear once a round has closed."),
    );
  }
  const filtered = Object.keys(answer.labels).length > 0;
  const widen = `Try a longer time range${filtered ? " or fewer label filters" : ""}.`;
  if (answer.reports) {
    return blank(
      "Withheld: too few reports",
      el("p", sentence(answer.withheld)),
      el("p", `So few would show more noise than signal. ${widen}`),
    );
  }
  const paired = ["key_value", "heatmap"].includes(metric.kind);
  const columns = `--column COL${paired ? " --value-column COL" : ""}`;
  const url = new URL(".", location.origin + location.pathname).href.slice(0, -1);
  return blank(
    "No reports in this range",
    el("p", `A device reports once per ${spanOf(metric)}, after that time has ended. ${widen}`),
    el("p", "To send the rows of a file instead:"),
    el("code", `hubbub send FILE --url ${url} --metric ${metric.name} ${columns}`),
  );
}

export function summary(metric, answer) {
  return [
    answer.from && coverage(metric, answer),
    answer.incomplete &&
      el(
        "p.notice",
        el("strong", "Incomplete. "),
        "Some reports of this range were lost, so counts may be low and shares may be skewed.",
      ),
    answer.withheld ? withheld(metric, answer) : tiles(metric, answer),
  ];
}

export function guarantee(metric, { model, epsilon, delta }) {
  const odds = el("strong", `at most ${roundedUp(Math.exp(epsilon))} times`);
  const local = [
    "Every value is randomized before it is sent, so this service cannot be sure of any. ",
    "Whatever a device recorded, the report that it sent is ",
    odds,
    " as likely as if it had recorded anything else, or nothing at all.",
  ];
  const central = [
    "Devices trust this service: it sees their true votes, and deletes them after each round. ",
    "Whatever it publishes is ",
    odds,
    " as likely with any one device as without it",
    delta ? `, but for a chance of 1 in ${whole(1 / delta)}.` : ".",
  ];
  const labels = Object.keys(metric.labels);
  return [
    el("h2", `What protects each device: ${model} differential privacy`),
    el("p", model === "local" ? local : central),
    el(
      "p",
      `That holds per ${budgetSpanOf(metric)}: a device that keeps reporting reveals more over time. `,
      labels.length > 0 && `Labels (${labels.join(", ")}) are sent as they are. `,
      model === "local" && "The noise is why figures come with 95% intervals.",
    ),
  ];
}
