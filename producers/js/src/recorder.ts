import { type Manifest, windowOf } from "./manifest.js";
import type { Noise } from "./noise.js";
import { type Event, isPassedOver, type Kept, thinned } from "./sample.js";

const THINNED_EVERY = 4096; // unsaved events of a metric

/** The events that are not yet stored, in constant memory. */
export class Recorder {
  unsaved = new Map<string, Event[]>();
  #lowest = new Map<string, [window: number, rank: number]>();

  constructor(private readonly noise: Noise) {}

  /** Whether the event may change the sample. Most cannot, and cost only their rank. */
  add(metric: string, manifest: Manifest | undefined, time: number, value: Kept): boolean {
    const rank = this.noise.fraction();
    if (manifest && !manifest.holdsSets) {
      const [window, lowest] = [windowOf(manifest, time), this.#lowest.get(metric)];
      if (lowest?.[0] === window && lowest[1] < rank) return false;
      if (!isPassedOver(manifest, value)) this.#lowest.set(metric, [window, rank]);
    }
    const events = this.unsaved.get(metric) ?? [];
    events.push([Math.floor(time), rank, value]);
    this.unsaved.set(metric, events.length % THINNED_EVERY ? events : thinned(events, manifest));
    return true;
  }

  take(): Map<string, Event[]> {
    const taken = this.unsaved;
    this.unsaved = new Map();
    return taken;
  }

  /** For when the stored sample may no longer hold the lowest rank seen here. */
  forgetRanks(): void {
    this.#lowest.clear();
  }
}
