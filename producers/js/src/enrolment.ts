/** Which metrics a device reports: those that fit ceilings which the server cannot raise. */

import { messageOf } from "./errors.js";
import { demand, fromJson, isObject } from "./fields.js";
import { checkFormat, DAY, type Manifest, parseManifest } from "./manifest.js";
import { Noise } from "./noise.js";

const MOST_METRICS = 1000;
const MOST_UPLOAD_BYTES = 256 * 1024;
const LONGEST_WINDOW = 366 * DAY;

export interface Ceilings {
  /** The most that one report may spend. Default 8. */
  maxEpsilon: number;
  /** The most that all reports of one UTC day may spend. Default 16. */
  dailyEpsilon: number;
  /** The most that this device may ever spend. No limit by default. */
  lifetimeEpsilon: number;
}

export interface Enrolment {
  metrics: Map<string, Manifest>;
  /** Why each other metric is not reported. */
  skipped: Map<string, string>;
}

/** Epsilon in billionths, so that 0.1 and 0.2 fit a budget of 0.3. */
export const exact = (epsilon: number): number => Math.round(epsilon * 1e9);

/** The most windows that touch one UTC day. */
const windowsADay = (window: number) =>
  Math.ceil(DAY / window) + (DAY % window && window % DAY ? 1 : 0);

/** Takes metrics in the app's order, or else the service's. Throws if this is no manifest at all. */
export async function enrol(
  given: unknown,
  { maxEpsilon, dailyEpsilon }: Ceilings,
  wanted?: readonly string[],
): Promise<Enrolment> {
  const advice = `this is not a manifest of up to ${MOST_METRICS} metrics`;
  const document = typeof given === "string" ? fromJson(given) : given;
  demand(isObject(document), advice);
  checkFormat(document.format);
  const offered = new Map(isObject(document.metrics) ? Object.entries(document.metrics) : []);
  demand(isObject(document.metrics) && offered.size <= MOST_METRICS, advice);
  const [metrics, skipped] = [new Map<string, Manifest>(), new Map<string, string>()];
  let [daily, bytes] = [0, 0];
  for (const name of new Set(wanted ?? offered.keys())) {
    try {
      demand(offered.has(name), "the service offers no such metric");
      const manifest = await parseManifest(offered.get(name));
      const { epsilon, window } = manifest;
      const cost = exact(epsilon) * windowsADay(window);
      const size = manifest.encode(null, {}, new Noise()).length;
      demand(manifest.name === name, "its manifest is another metric's");
      demand(window <= LONGEST_WINDOW, "its window is over 366 days");
      demand(bytes + size <= MOST_UPLOAD_BYTES, "an upload has no room for its report");
      demand(
        epsilon <= maxEpsilon,
        `it spends epsilon ${epsilon} a report, above maxEpsilon (${maxEpsilon})`,
      );
      demand(
        daily + cost <= exact(dailyEpsilon),
        `it spends epsilon ${cost / 1e9} a day beside ${daily / 1e9} for other metrics, ` +
          `above dailyEpsilon (${dailyEpsilon})`,
      );
      [daily, bytes] = [daily + cost, bytes + size];
      metrics.set(name, manifest);
    } catch (error) {
      skipped.set(name, messageOf(error));
    }
  }
  return { metrics, skipped };
}
