import type { Ceilings } from "./enrolment.js";
import { InputError, quoted } from "./errors.js";
import { isObject } from "./fields.js";
import type { Labels } from "./labels.js";

export interface Options extends Partial<Ceilings> {
  /** What `hubbub manifest` wrote, parsed or as text. It is used in place of the service's. */
  manifest?: object | string;
  /** The metrics to take part in, first come first served. By default, all that fit the ceilings. */
  metrics?: readonly string[];
  /** Public, and never randomized: one value for each name in a metric's `by`. */
  labels?: Labels;
  /** By default true, unless the person has asked not to be tracked. */
  enabled?: boolean;
  /** Throws what would be counted in `problems`, for tests. */
  strict?: boolean;
  /** If false there is no timer, and the app calls `tick`. */
  background?: boolean;
  /** In place of `Date.now`, for tests. */
  clock?: () => number;
}

export interface Settings extends Ceilings, Options {
  maxEpsilon: number;
  dailyEpsilon: number;
  lifetimeEpsilon: number;
  labels: Labels;
  /** In Unix seconds. */
  now: () => number;
}

function check(holds: boolean, otherwise: string): asserts holds {
  if (!holds) throw new InputError(otherwise);
}

/** A misspelled ceiling or `enabled: "false"` must not pass for consent. */
export function settingsOf(options: Options): Settings {
  const { maxEpsilon = 8, dailyEpsilon = 16, lifetimeEpsilon = Infinity, ...others } = options;
  const { manifest, metrics, labels = {}, clock = () => Date.now(), ...rest } = others;
  const { enabled, strict = false, background = true, ...unknown } = rest;
  for (const name in unknown) check(false, `there is no option ${quoted(name)}`);
  const ceilings = { maxEpsilon, dailyEpsilon, lifetimeEpsilon };
  for (const [name, epsilon] of Object.entries(ceilings)) {
    check(typeof epsilon === "number" && epsilon >= 0, `${name} must be a number of zero or more`);
  }
  check(enabled === undefined || typeof enabled === "boolean", "enabled must be true or false");
  check(metrics === undefined || Array.isArray(metrics), "metrics must be a list of names");
  check(
    isObject(labels) && Object.values(labels).every((value) => Object(value) !== value),
    'labels takes one value for each name, as in { platform: "web" }',
  );
  return {
    ...ceilings,
    ...{ manifest, enabled, strict, background },
    metrics: metrics?.slice(),
    labels: { ...labels },
    now: () => clock() / 1000,
  };
}
