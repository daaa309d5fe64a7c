/** The rules by which samples become uploads. Each function runs inside a transaction. */

import { type Ceilings, exact } from "./enrolment.js";
import type { Labels } from "./labels.js";
import { DAY, type Manifest, windowOf } from "./manifest.js";
import type { Noise } from "./noise.js";
import { type Event, reportOf, thinned } from "./sample.js";
import { type Account, consents, EVERYTHING, isWaiting, type State, type Stored } from "./state.js";
import { hex } from "./texts.js";
import { ID_BYTES } from "./wire.js";

export const LONGEST_DELAY = 3600;
const MOST_RUNS = 1024;
const MOST_DAYS = 800;
const MOST_WINDOWS = 256; // of one metric at a time
const MOST_SAMPLES = 1100; // metrics, known or not
const KEPT_UNENROLLED = 7 * DAY; // another tab or process may be enrolled

type Metrics = ReadonlyMap<string, Manifest>;

export interface Device extends Ceilings {
  labels: Labels;
  noise: Noise;
}

export interface Times {
  now: number;
  /** Windows that have ended by this time are spent. Infinity spends the open ones too. */
  ended: number;
  /** But none that starts after this. */
  latest: number;
}

/** The first window that is neither spent nor too late. */
function firstOpen(state: State, manifest: Manifest, now: number): number {
  const spentUntil = state.accounts.get(manifest.name)?.spentUntil ?? 0;
  return Math.max(-windowOf(manifest, -spentUntil), windowOf(manifest, now - manifest.grace));
}

/** Also deletes the events that can no longer be reported. */
export function addEvents(
  state: State,
  events: ReadonlyMap<string, Event[]>,
  metrics: Metrics | undefined,
  now: number,
): void {
  for (const name of new Set([...state.samples.keys(), ...events.keys()])) {
    const manifest = metrics?.get(name);
    const since = manifest ? firstOpen(state, manifest, now) : metrics ? now - KEPT_UNENROLLED : 0;
    const all = [...(state.samples.get(name) ?? []), ...(events.get(name) ?? [])];
    const useful = all.filter(([time]) => time >= since);
    if (!useful.length || !consents(state, name)) state.samples.delete(name);
    else if (manifest || state.samples.size < MOST_SAMPLES) {
      state.samples.set(name, thinned(useful, manifest));
    }
  }
}

export function addRuns(state: State, added: State["runs"]): void {
  const runs: State["runs"] = [];
  for (const [first, last] of [...state.runs, ...added].sort((a, b) => a[0] - b[0])) {
    const previous = runs.at(-1);
    if (previous && first <= previous[1] + 1) previous[1] = Math.max(previous[1], last);
    else runs.push([first, last]);
  }
  if (consents(state)) state.runs = runs.slice(-MOST_RUNS);
}

/** The windows that need a report now, in order. Nothing recorded has a part in this. */
function owed(state: State, manifest: Manifest, { now, ended, latest }: Times): number[] {
  const windows = [];
  const length = manifest.window;
  let window = firstOpen(state, manifest, now);
  for (const [first, last] of state.runs) {
    const until = Math.min(last, latest, ended - length);
    window = Math.max(window, windowOf(manifest, Math.max(first, until - MOST_WINDOWS * length)));
    for (; window <= until; window += length) windows.push(window);
  }
  return windows.slice(-MOST_WINDOWS);
}

/** Charges every UTC day that the window touches, or names the ceiling that forbids it. */
function charge(
  state: State,
  account: Account,
  ceilings: Ceilings,
  manifest: Manifest,
  window: number,
): string | undefined {
  const [cost, days] = [exact(manifest.epsilon), state.days];
  const charged = new Map<number, number>();
  for (let day = Math.floor(window / DAY); day * DAY < window + manifest.window; day++) {
    const isForgotten = days.size >= MOST_DAYS && day < Math.min(...days.keys());
    const total = (days.get(day) ?? 0) + cost;
    if (isForgotten || total > exact(ceilings.dailyEpsilon)) return "dailyEpsilon";
    charged.set(day, total);
  }
  const ever = [...state.accounts.values()].reduce((sum, { epsilon }) => sum + epsilon, cost);
  if (ever > exact(ceilings.lifetimeEpsilon)) return "lifetimeEpsilon";
  account.epsilon += cost;
  account.reports++;
  for (const [day, total] of charged) days.set(day, total);
  while (days.size > MOST_DAYS) days.delete(Math.min(...days.keys()));
}

/** Makes one upload for each window's end. Returns why any metric's report was left out. */
export function settle(
  state: State,
  metrics: Metrics,
  device: Device,
  times: Times,
): Map<string, string> {
  const { now, latest } = times;
  const [leftOut, uploads] = [new Map<string, string>(), new Map<number, Stored[]>()];
  const isNewDevice = !state.accounts.size;
  for (const manifest of metrics.values()) {
    const { name: metric, fingerprint, epsilon } = manifest;
    // A metric that joins later owes nothing for the windows that have already ended.
    const spentUntil = isNewDevice ? 0 : windowOf(manifest, latest);
    const account = state.accounts.get(metric) ?? { spentUntil, reports: 0, epsilon: 0 };
    state.accounts.set(metric, account);
    for (const window of consents(state, metric) ? owed(state, manifest, times) : []) {
      const end = (account.spentUntil = window + manifest.window);
      const ceiling = charge(state, account, device, manifest, window);
      if (ceiling) {
        leftOut.set(metric, `its report would pass ${ceiling}`);
        continue;
      }
      const events = state.samples.get(metric)?.filter(([time]) => time >= window && time < end);
      const values = thinned(events ?? [], manifest).map(([, , value]) => value);
      const payload = hex(reportOf(manifest, values, device.labels, device.noise));
      const [together, closes] = [end > now ? Infinity : end, end + manifest.grace];
      const report = { metric, fingerprint, window, closes, epsilon, status: "waiting", payload };
      if (!uploads.get(together)?.push(report)) uploads.set(together, [report]);
    }
  }
  const spread = Math.min(LONGEST_DELAY, ...[...metrics.values()].map(({ grace }) => grace / 4));
  for (const [, reports] of [...uploads].sort(([a], [b]) => a - b)) {
    const [id, due] = [hex(device.noise.bytes(ID_BYTES)), now + spread * device.noise.fraction()];
    state.uploads.push({ id, due, reports });
  }
  const since = Math.min(now, ...[...metrics.values()].map((m) => firstOpen(state, m, now)));
  state.runs = state.runs.filter(([, last]) => last + 1 > since);
  addEvents(state, new Map(), metrics, now);
  return leftOut;
}

/** A metric that is switched back on owes nothing for the windows that have ended. */
export function resume(state: State, manifest: Manifest, latest: number): void {
  const account = state.accounts.get(manifest.name);
  if (account) account.spentUntil = Math.max(account.spentUntil, windowOf(manifest, latest));
}

/** Opting out deletes all that has not left, and remembers what was spent. */
export function switchConsent(state: State, metric: string, off: boolean): void {
  state.optedOut = [...state.optedOut.filter((name) => name !== metric), ...(off ? [metric] : [])];
  if (off && metric === EVERYTHING) state.runs = [];
  for (const name of state.samples.keys()) if (!consents(state, name)) state.samples.delete(name);
  for (const report of state.uploads.flatMap((upload) => upload.reports).filter(isWaiting)) {
    if (!consents(state, report.metric)) [report.status, report.payload] = ["withdrawn", ""];
  }
}
