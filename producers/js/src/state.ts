/** All that a device remembers, as one document, so that each change to it is atomic. */

import { HubbubError, messageOf } from "./errors.js";
import { demand } from "./fields.js";
import type { Event } from "./sample.js";
import type { Storage } from "./storage.js";
import { utf8 } from "./texts.js";

const FORMAT = 1;

/** In `optedOut`, stands for every metric. */
export const EVERYTHING = "*";

/** A randomized report. Bytes are in hexadecimal, and times in Unix seconds. */
export interface Stored {
  metric: string;
  fingerprint: string;
  window: number;
  closes: number;
  epsilon: number;
  status: string;
  payload: string;
}

export interface Upload {
  id: string;
  due: number;
  reports: Stored[];
}

export interface Account {
  /** Windows that start before this time are spent. It only grows. */
  spentUntil: number;
  reports: number;
  /** In the units of `exact`, as are `days`. */
  epsilon: number;
}

export interface State {
  /** By metric name, so that a new version of a metric has no new budget. */
  accounts: Map<string, Account>;
  /** What was charged to each UTC day. */
  days: Map<number, number>;
  /** The seconds in which the app ran, as far as they may still be reported. */
  runs: [first: number, last: number][];
  /** The only raw values: candidates for each metric's next reports. */
  samples: Map<string, Event[]>;
  /** The outbox and the history, oldest first. */
  uploads: Upload[];
  failures: number;
  retryAt: number;
  /** By Retry-After, which even `flush` keeps to. */
  askedUntil: number;
  optedOut: string[];
}

const MAPS = ["accounts", "days", "samples"];

const blank = (): State => ({
  accounts: new Map(),
  days: new Map(),
  runs: [],
  samples: new Map(),
  uploads: [],
  failures: 0,
  retryAt: 0,
  askedUntil: 0,
  optedOut: [],
});

/** FNV-1a. Web Crypto's digests cannot be awaited inside a transaction. */
const checksum = (text: string) =>
  utf8(text).reduce((hash, byte) => Math.imul(hash ^ byte, 0x01000193), 0x811c9dc5) >>> 0;

const sealed = (body: string) =>
  `{"format":${FORMAT},"checksum":${checksum(body)},"state":${body}}`;

const written = (state: State) =>
  sealed(JSON.stringify(state, (_, value: unknown) => (value instanceof Map ? [...value] : value)));

function parsed(text: string): State {
  const body = text.slice(text.indexOf('"state":') + 8, -1);
  demand(text === sealed(body), "it is damaged, or from a newer client");
  return JSON.parse(body, (name, value: []) =>
    MAPS.includes(name) ? new Map(value) : value,
  ) as State;
}

/** Returns what `change` returned, once its changes are durable. It must be safe to repeat. */
export async function transact<T>(storage: Storage, change: (state: State) => T): Promise<T> {
  let result: T | undefined;
  try {
    await storage.update("state", (text) => {
      const state = text === undefined ? blank() : parsed(text);
      result = change(state);
      const changed = written(state);
      return changed === written(blank()) && text === undefined ? text : changed;
    });
  } catch (error) {
    throw new HubbubError(`nothing is sent, because the state is unusable: ${messageOf(error)}`);
  }
  return result as T;
}

export const isWaiting = (report: Stored): boolean => report.status === "waiting";

export const waitingUploads = (state: State): Upload[] =>
  state.uploads.filter((upload) => upload.reports.some(isWaiting));

export const consents = (state: State, metric = EVERYTHING): boolean =>
  !state.optedOut.includes(EVERYTHING) && !state.optedOut.includes(metric);
