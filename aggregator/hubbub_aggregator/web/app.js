// Shows what the URL names, and keeps it fresh.

import { currentView } from "./address.js";
import { revealMetric, showControls, showMetrics } from "./controls.js";
import { byId, el, fill, keepingFocus } from "./dom.js";
import { printable, whole } from "./format.js";
import { Panel } from "./panel.js";
import { plansFor } from "./plans.js";
import { rangeOf } from "./ranges.js";
import { Problem, request } from "./service.js";
import { blank, guarantee, summary } from "./summary.js";

const REFRESH_MS = 5000;

let shown = { panels: [] }; // with the `key` of its metric and view, and when it was `updated`
let running = new AbortController();
let timer;

/** Anything but the service's own refusal or silence is a fault in this page. */
function explained(error) {
  if (error instanceof Problem) return error;
  reportError(error);
  return new Problem(400, `This page could not show the answer: ${error.message}`);
}

/** Within one metric, panels stay until their new figures come, so that the page does not jump. */
function arrangePanels(plans, kept) {
  const panelOf = (plan) =>
    kept.find(([{ title }]) => title === plan.title)?.[1] ?? new Panel(plan);
  const panels = plans.filter(({ title }) => title).map((plan) => [plan, panelOf(plan)]);
  keepingFocus(byId("panels"), () => {
    for (const [, old] of shown.panels) if (!panels.some(([, panel]) => panel === old)) old.close();
    for (const [{ tools }, panel] of panels) {
      panel.offer(tools);
      byId("panels").append(panel.element);
    }
  });
  return panels;
}

function clearHeading() {
  fill(byId("summary"));
  byId("privacy").hidden = true;
}

/** Lays the page out afresh, unless it already shows this. */
function arrange(metric, view) {
  const key = JSON.stringify([metric, view]);
  if (key === shown.key) return;
  document.title = metric ? `${metric.name} · Hubbub` : "Hubbub";
  fill(byId("name"), metric?.name ?? "Hubbub");
  fill(byId("description"), metric?.description);
  showControls(metric, view);
  revealMetric();
  const sameMetric = metric && metric.name === shown.name;
  if (!sameMetric) clearHeading();
  byId("results").ariaBusy = "true";
  const plans = metric ? plansFor(metric, view) : [];
  const panels = arrangePanels(plans, sameMetric ? shown.panels : []);
  shown = { key, name: metric?.name, plans, panels };
}

function showNoMetric(metrics, name) {
  const advice = metrics.length
    ? "It does not exist, or your token does not cover it. Choose one from the list."
    : "The metrics file declares none, or your token covers none of them.";
  const title = metrics.length ? ["No metric ", el("bdi", printable(name))] : "No metrics";
  fill(byId("summary"), blank(title, el("p", advice)));
}

/** Panels that ask the same question share one request. */
function asker(metric, view, signal) {
  const asked = new Map();
  const common = { ...view.labels, ...rangeOf(metric, view) };
  return ([route, parameters]) => {
    const key = JSON.stringify([route, parameters]);
    const path = `v1/metrics/${metric.name}/${route}`;
    if (!asked.has(key)) asked.set(key, request(path, { ...common, ...parameters }, signal));
    return asked.get(key);
  };
}

async function showAnswers(metric, view, signal) {
  const ask = asker(metric, view, signal);
  const heading = await ask(shown.plans[0].ask());
  signal.throwIfAborted();
  fill(byId("summary"), summary(metric, heading));
  fill(byId("privacy"), guarantee(metric, heading.privacy));
  byId("privacy").hidden = false;
  byId("panels").hidden = Boolean(heading.withheld);
  if (!shown.updated)
    fill(byId("announcement"), `${metric.name}: ${whole(heading.reports)} reports`);
  shown.updated = new Date();
  if (heading.withheld) return;
  const showPanel = async ([plan, panel]) => {
    const content = await ask(plan.ask(heading))
      .then((answer) => plan.render(answer, ask))
      .catch((error) => ({ message: explained(error).message }));
    if (!signal.aborted) await panel.show(content);
  };
  await Promise.all(shown.panels.map(showPanel));
}

function showProblem(problem) {
  const stale =
    shown.updated && ` The figures below are from ${shown.updated.toLocaleTimeString()}.`;
  fill(byId("problem").firstElementChild, problem && [problem.message, stale]);
  byId("problem").hidden = !problem;
  if (problem && !shown.updated) {
    clearHeading();
    byId("panels").hidden = true;
  }
}

async function refresh() {
  clearTimeout(timer);
  running.abort();
  const { signal } = (running = new AbortController());
  let problem;
  try {
    const { metrics } = await request("v1/metrics", {}, signal);
    const view = currentView();
    view.metric ??= metrics[0]?.name;
    const metric = metrics.find(({ name }) => name === view.metric);
    showMetrics(metrics, view.metric);
    arrange(metric, view);
    if (metric) await showAnswers(metric, view, signal);
    else showNoMetric(metrics, view.metric);
  } catch (error) {
    problem = signal.aborted ? null : explained(error);
  }
  if (signal.aborted) return;
  showProblem(problem);
  byId("results").ariaBusy = "false";
  if (!problem || problem.passing) timer = setTimeout(refreshIfWatched, REFRESH_MS);
}

function refreshIfWatched() {
  if (byId("live").checked && !document.hidden) refresh();
}

addEventListener("popstate", refresh);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", refresh);
document.addEventListener("visibilitychange", refreshIfWatched);
byId("live").addEventListener("change", refreshIfWatched);
byId("problem").lastElementChild.addEventListener("click", refresh);
refresh();
