// Which panels a metric has. A plan names a question, and turns its answer into a panel's content.
//
// The first plan's answer also heads the page, and is given to the later plans' `ask`.

import { go } from "./address.js";
import { bins, quantiles } from "./distribution.js";
import { select } from "./dom.js";
import { MEASURES } from "./figures.js";
import { heatmap, placed } from "./heatmap.js";
import { changes, frequencies, means, together } from "./lists.js";
import { stepFor } from "./ranges.js";
import { series } from "./series.js";

const LENGTHS = ["10", "25", "100", "1000"];
const MOST_LISTED_WHOLE = 100; // with more declared values, only significant ones are asked for
const MOST_CHANGES = 8;

const lengthOf = (view) => (LENGTHS.includes(view.k) ? view.k : LENGTHS[0]);

/** Not so for a map, whose cells have no names to type, nor for TrieHH, which has no counts. */
export const takesValues = ({ kind, mechanism, questions }) =>
  questions.includes("frequency") && kind !== "heatmap" && mechanism !== "triehh";

function lengthMenu(view) {
  const options = LENGTHS.map((k) => [k, `Top ${k}`]);
  return select("Show", options, lengthOf(view), (k) => go({ ...view, k }));
}

function listQuestion({ values, questions }, view) {
  if (view.values.length) return ["frequency", { value: view.values }];
  if (values && values <= MOST_LISTED_WHOLE && !questions.includes("itemsets")) {
    return [questions[0], {}];
  }
  return ["top", { k: lengthOf(view) }];
}

function listPlans(metric, view) {
  const named = view.values.length > 0;
  const most = named ? Infinity : Number(lengthOf(view));
  const ask = () => listQuestion(metric, view);
  const tools = !named && metric.mechanism !== "triehh" && lengthMenu(view);
  if (metric.kind === "key_value") {
    return [
      { title: "Mean by key", ask, tools, render: (answer) => means(answer, most) },
      { title: "Most common", ask, render: (answer) => frequencies(answer, "Key", most) },
    ];
  }
  const title = named ? "Values looked up" : "Most common";
  return [{ title, ask, tools, render: (answer) => frequencies(answer, "Value", most) }];
}

function timePlans(metric, view) {
  if (metric.in_rounds) return [];
  const names = metric.kind === "key_value" ? ["mean", "share", "count"] : ["share", "count"];
  const measure = names.includes(view.measure) ? view.measure : names[0];
  const options = names.map((name) => [name, MEASURES[name].name]);
  const numeric = metric.kind === "numeric";
  const drawn = numeric
    ? { q: metric.questions.includes("histogram") ? [0.5, 0.9] : [] }
    : { value: view.values };
  const overTime = {
    title: "Over time",
    tools: !numeric && select("Measure", options, measure, (to) => go({ ...view, measure: to })),
    ask: (heading) => ["series", { step: stepFor(metric, heading), ...drawn }],
    render: (answer) => series(answer, metric, MEASURES[measure]),
  };
  const comparison = {
    title: "What rose or fell",
    ask: () => ["compare", { k: MOST_CHANGES }],
    render: async (answer, ask) =>
      changes(metric.kind === "heatmap" ? await placed(answer, ask) : answer, metric),
  };
  return numeric || metric.questions.includes("top") ? [overTime, comparison] : [overTime];
}

function numericPlans(metric) {
  const ask = () => ["distribution", {}];
  if (!metric.questions.includes("histogram")) return [{ ask }]; // one-bit: the mean alone
  return [
    { title: "Distribution", ask, render: bins },
    { title: "Quantiles", ask, render: quantiles },
  ];
}

function togetherPlan(view) {
  const k = lengthOf(view);
  const render = (answer) => together(answer, Number(k));
  return { title: "Found together", ask: () => ["itemsets", { k }], render };
}

function invitation(metric) {
  const message =
    "This metric declares no values, and its reports cannot be searched for them. " +
    "Look up a value above to see how common it is.";
  // Any value will do: the answer is wanted for its number of reports.
  const ask = () => ["frequency", { value: metric.name }];
  return { title: "Name a value", ask, render: () => ({ message }) };
}

export function plansFor(metric, asked) {
  const view = takesValues(metric) ? asked : { ...asked, values: [] };
  const answers = (question) => metric.questions.includes(question);
  if (answers("heatmap")) {
    const map = { title: "Where", wide: true, ask: () => ["heatmap", {}], render: heatmap };
    return [map, ...timePlans(metric, view)];
  }
  if (answers("distribution")) return [...numericPlans(metric), ...timePlans(metric, view)];
  if (!answers("top") && !view.values.length) return [invitation(metric)];
  return [
    ...listPlans(metric, view),
    ...(metric.mechanism === "svsm" ? [togetherPlan(view)] : []),
    ...timePlans(metric, view),
  ];
}
