/**
 * A uniform sample of each window's events: each draws a random rank, and the lowest stays.
 * The samples of tabs, processes and restarts therefore merge into a uniform sample of them all.
 */

import { InputError } from "./errors.js";
import { pairsOf } from "./kinds.js";
import type { Labels } from "./labels.js";
import { type Manifest, windowOf } from "./manifest.js";
import type { Noise } from "./noise.js";
import { numberIn } from "./numbers.js";
import { canonical, spelled, trimmed } from "./texts.js";

/** A value as it is stored: JSON that every kind reads as it would read the original. */
export type Kept = string | number | boolean | null | [key: Kept, number: Kept][];
export type Event = [time: number, rank: number, value: Kept];

const LONGEST_TEXT = 2048; // characters
const MOST_VALUES = 1024; // in a set, and for a metric whose windows are unknown

type Complain = (problem: string) => void;

function keptScalar(value: unknown, complain: Complain): Kept {
  if (typeof value === "boolean" || Number.isFinite(value)) return value as Kept;
  if (Number.isNaN(value)) complain("a value is NaN; record null for no value");
  const text = spelled(value);
  if (text.length <= LONGEST_TEXT) return text;
  const characters = Array.from(trimmed(text).slice(0, 2 * LONGEST_TEXT + 1));
  if (characters.length > LONGEST_TEXT) complain(`text is longer than ${LONGEST_TEXT} characters`);
  return characters.slice(0, LONGEST_TEXT).join("");
}

function keptPairs(value: object, complain: Complain): Kept {
  const pairs = pairsOf(Array.isArray(value) ? value.slice(0, MOST_VALUES + 1) : value);
  if (pairs.length > MOST_VALUES) complain(`a value has more than ${MOST_VALUES} pairs`);
  return pairs
    .slice(0, MOST_VALUES)
    .filter(([, number]) => !isNaN(numberIn(number)))
    .map(([key, number]) => [keptScalar(key, complain), keptScalar(number, complain)]);
}

/** A small copy. What no kind takes becomes null; `complain` is told why, and never the value. */
export function kept(value: unknown, complain: Complain): Kept {
  try {
    return value && typeof value === "object"
      ? keptPairs(value, complain)
      : keptScalar(value, complain);
  } catch (error) {
    complain(error instanceof InputError ? error.message : "a value could not be read");
    return null;
  }
}

const pairsIn = (value: Kept) => (Array.isArray(value) ? value : []);

export const isPassedOver = (manifest: Manifest, value: Kept): boolean =>
  !Array.isArray(value) && Boolean(manifest.passedOver?.(value));

/** A set keeps, for each key, the first event by rank that has it. */
function chosen(byRank: Event[], manifest: Manifest): Event[] {
  if (!manifest.holdsSets) {
    return [byRank.find(([, , value]) => !isPassedOver(manifest, value)) ?? byRank[0]];
  }
  const keys = new Set<string>();
  return byRank.filter(([, , value]) => {
    const before = keys.size;
    for (const [key] of pairsIn(value)) keys.add(canonical(key));
    return before < MOST_VALUES && keys.size > before;
  });
}

/** The events that can still end up in a report. Until there is a manifest, windows are unknown. */
export function thinned(events: Event[], manifest?: Manifest): Event[] {
  const byRank = [...new Map(events.map((e) => [e[1], e])).values()].sort((a, b) => a[1] - b[1]);
  if (!manifest) return byRank.slice(0, MOST_VALUES);
  const windows = new Map<number, Event[]>();
  for (const event of byRank) {
    const window = windowOf(manifest, event[0]);
    if (!windows.get(window)?.push(event)) windows.set(window, [event]);
  }
  return [...windows.values()].flatMap((some) => chosen(some, manifest));
}

/** The report for one window's thinned values. None, or a bad one, makes a null report. */
export function reportOf(
  manifest: Manifest,
  values: Kept[],
  labels: Labels,
  noise: Noise,
): Uint8Array {
  try {
    return manifest.encode(manifest.holdsSets ? values.flatMap(pairsIn) : values[0], labels, noise);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return manifest.encode(null, labels, noise);
  }
}
