// The metric list and the filters. Each only changes the URL.

import { addressOf, go } from "./address.js";
import { byId, el, fill, keepingFocus, select } from "./dom.js";
import { printable } from "./format.js";
import { takesValues } from "./plans.js";
import { presets, rangeOf } from "./ranges.js";

const CUSTOM = "custom";
const KINDS = {
  histogram: "Histogram",
  heavy_hitters: "Heavy hitters",
  key_value: "Keys and values",
  numeric: "Numeric",
  itemset: "Item sets",
  heatmap: "Heatmap",
};

export function showMetrics(metrics, chosen) {
  const link = ({ name, kind, offered }) => {
    const onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      go({ metric: name });
    };
    const ariaCurrent = name === chosen ? "page" : null;
    return el(
      "a",
      { name, href: addressOf({ metric: name }), ariaCurrent, onclick },
      el("span", name),
      el("small", KINDS[kind] ?? kind, !offered && ", retired"),
    );
  };
  const items = metrics.map((metric) => el("li", link(metric)));
  keepingFocus(byId("metrics"), () => fill(byId("metrics"), items));
}

/** On a phone the list scrolls sideways. */
export function revealMetric() {
  const list = byId("metrics");
  const link = list.querySelector("[aria-current]");
  if (link) list.scrollLeft = link.offsetLeft - (list.clientWidth - link.offsetWidth) / 2;
}

function form(selector, onSubmit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    onSubmit(Object.fromEntries(new FormData(event.target)));
  };
  return el(selector, { onsubmit }, ...children);
}

function timeField(label, name, time) {
  const value = /^\d{4}-\d\d-\d\dT[\d:]+Z$/.test(time) ? time.slice(0, -1) : "";
  const input = el("input", { type: "datetime-local", name, value, required: name === "from" });
  return el("label.field", el("span", label), input);
}

function rangeControls(metric, view) {
  const { from, to } = rangeOf(metric, view);
  const options = presets(metric);
  const preset = !to && options.some(([value]) => value === (from ?? ""));
  const custom = form(
    "form",
    (times) => go({ ...view, from: `${times.from}Z`, to: times.to && `${times.to}Z` }),
    timeField("From (UTC)", "from", from),
    timeField("To (UTC)", "to", to),
    el("button", { name: "apply" }, "Apply"),
  );
  custom.hidden = preset;
  const choose = (choice) => {
    if (choice === CUSTOM) custom.hidden = false;
    else go({ ...view, from: choice, to: null });
  };
  const chosen = preset ? (from ?? "") : CUSTOM;
  return [select("Time range", [...options, [CUSTOM, "Custom"]], chosen, choose), custom];
}

function labelControls(metric, view) {
  return Object.entries(metric.labels).map(([name, choices]) =>
    select(
      name,
      [["", "All"], ...choices.map((choice) => [choice, printable(choice)])],
      view.labels[name],
      (choice) => go({ ...view, labels: { ...view.labels, [name]: choice } }),
    ),
  );
}

function lookUp(view) {
  const input = el("input", { name: "value", required: true, dir: "auto", autocomplete: "off" });
  const chip = (value) => {
    const onclick = () => go({ ...view, values: view.values.filter((other) => other !== value) });
    const ariaLabel = `Remove ${printable(value)}`;
    return el("button.chip", { ariaLabel, onclick }, el("bdi", printable(value)), " ×");
  };
  return [
    form(
      "form",
      ({ value }) => go({ ...view, values: [...view.values, value] }),
      el("label.field", el("span", "Look up a value"), input),
      el("button", { name: "add" }, "Add"),
    ),
    ...view.values.map(chip),
  ];
}

export function showControls(metric, view) {
  const controls = metric && [
    ...rangeControls(metric, view),
    ...labelControls(metric, view),
    ...(takesValues(metric) ? lookUp(view) : []),
  ];
  keepingFocus(byId("controls"), () => byId("controls").replaceChildren(...(controls ?? [])));
}
