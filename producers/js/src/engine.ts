/** One tab's or process's share of a device's work: save samples, and report what is due. */

import { Catalog } from "./catalog.js";
import type { Endpoint } from "./endpoint.js";
import { enrol } from "./enrolment.js";
import { addEvents, addRuns, resume, settle, switchConsent } from "./ledger.js";
import { windowOf } from "./manifest.js";
import { Noise } from "./noise.js";
import type { Settings } from "./options.js";
import { nextDue, Outbox, tidy } from "./outbox.js";
import { Recorder } from "./recorder.js";
import { consents, type State, transact, waitingUploads } from "./state.js";
import type { Storage } from "./storage.js";

export const SLOWEST_PACE = 60; // seconds between two looks at the clock
const ASLEEP = 150; // seconds without a look; browsers wake a hidden tab once a minute

/** Runs tasks one after another, whether or not they fail. */
function queue(): <T>(task: () => Promise<T>) => Promise<T> {
  let last: Promise<unknown> = Promise.resolve();
  return (task) => {
    const result = last.then(task);
    last = result.catch(() => {});
    return result;
  };
}

export class Engine {
  readonly recorder: Recorder;
  readonly catalog: Catalog;
  /** Why metrics that the device is enrolled in got no report. */
  readonly leftOut = new Map<string, string>();
  /** When the next exchange has something to do. */
  due = 0;
  stopped = false;
  #noise = new Noise();
  #outbox: Outbox;
  #runs: State["runs"] = [];
  #loaded?: Promise<void>;
  #hasSettled = false;
  #optOuts = 0;
  #storing = queue();
  #exchanging = queue();

  constructor(
    private readonly storage: Storage,
    private readonly endpoint: Endpoint,
    private readonly settings: Settings,
    private readonly onSkip: (metric: string, why: string) => void,
  ) {
    const enrolIn = async (document: unknown) => {
      const enrolment = await enrol(document, settings, settings.metrics);
      enrolment.skipped.forEach((why, metric) => onSkip(metric, why));
      this.recorder.forgetRanks();
      return enrolment;
    };
    this.recorder = new Recorder(this.#noise);
    this.catalog = new Catalog(storage, endpoint, enrolIn, this.#noise);
    this.#outbox = new Outbox(storage, endpoint, settings.now, this.#noise);
  }

  /** Notes that the app is running. `record` never calls this, or presence would show events. */
  observe(): void {
    const [now, run] = [Math.floor(this.settings.now()), this.#runs.at(-1)];
    if (run && now >= run[1] && now - run[1] <= ASLEEP) run[1] = now;
    else this.#runs = [...this.#runs.slice(-1024), [now, now]];
  }

  /** Stores the unsaved events, in one transaction with whatever `change` does. */
  save<T>(change: (state: State) => T): Promise<T> {
    return this.#storing(async () => {
      // A shipped manifest that is refused must not keep anybody from opting out.
      await this.#load().catch(() => {});
      const events = this.recorder.take();
      return transact(this.storage, (state) => {
        addEvents(state, events, this.catalog.enrolment?.metrics, this.settings.now());
        return change(state);
      });
    });
  }

  /** Also stores when the app ran. Returns whether the device takes part at all. */
  saveRuns(): Promise<boolean> {
    const runs = this.#runs;
    this.#runs = runs.slice(-1).map(([, last]) => [last, last]);
    return this.save((state) => {
      addRuns(state, runs);
      return consents(state);
    });
  }

  #load(): Promise<void> {
    return (this.#loaded ??= this.catalog.load(this.settings.manifest));
  }

  async switch(metric: string, off: boolean): Promise<void> {
    if (off) {
      this.#optOuts++;
      this.endpoint.cancel();
    }
    await this.save((state) => {
      if (!consents(state)) this.#runs = [];
      const manifest = this.catalog.enrolment?.metrics.get(metric);
      if (manifest && !off && !consents(state, metric)) resume(state, manifest, this.#latest);
      switchConsent(state, metric, off);
    });
    this.recorder.forgetRanks();
  }

  /** Fetches, reports and sends what is due. Returns whether nothing is left waiting. */
  exchange(flushing: boolean): Promise<boolean> {
    return this.#exchanging(async () => {
      const optOuts = this.#optOuts;
      const mayGoOn = () => !this.stopped && optOuts === this.#optOuts;
      this.due = Infinity;
      this.recorder.forgetRanks(); // another tab may have opted out and in
      if (!(await this.saveRuns())) return true;
      await this.#load();
      const { catalog, settings } = this;
      try {
        if (mayGoOn() && catalog.isStale(settings.now(), flushing)) {
          await catalog.refresh(settings.now());
        }
      } finally {
        // Even if that failed: what the cached manifest allows still counts.
        await this.#report(flushing);
        await this.#outbox.send(mayGoOn).finally(() => this.#plan());
      }
      return await this.save(
        (state) => Boolean(catalog.enrolment) && !waitingUploads(state).length,
      );
    });
  }

  idle(): Promise<void> {
    return this.#exchanging(() => Promise.resolve());
  }

  get #latest(): number {
    return Math.min(this.settings.now(), this.catalog.horizon);
  }

  get #manifests() {
    return [...(this.catalog.enrolment?.metrics.values() ?? [])];
  }

  /** Seconds that other tabs get to save their share of a window. */
  get #margin(): number {
    return Math.min(2, ...this.#manifests.map(({ grace }) => grace / 8));
  }

  /** One transaction charges the ledger and stores the bytes, before anything is sent. */
  async #report(flushing: boolean): Promise<void> {
    const { enrolment } = this.catalog;
    const leftOut = await this.save((state) => {
      const now = this.settings.now();
      const ended = flushing ? Infinity : now - this.#margin;
      const times = { now, ended, latest: this.#latest };
      const device = { ...this.settings, noise: this.#noise };
      const leftOut = enrolment && settle(state, enrolment.metrics, device, times);
      tidy(state, now);
      // An app that has just started may not live through a delay.
      if (flushing || !this.#hasSettled) for (const upload of waitingUploads(state)) upload.due = 0;
      if (flushing) state.retryAt = state.askedUntil;
      return leftOut;
    });
    this.#hasSettled = Boolean(enrolment);
    leftOut?.forEach((why, metric) => {
      this.leftOut.set(metric, why);
      this.onSkip(metric, why);
    });
  }

  async #plan(): Promise<void> {
    const since = this.settings.now() - this.#margin;
    const ends = this.#manifests.map((manifest) => windowOf(manifest, since) + manifest.window);
    this.due = Math.min(
      await this.save(nextDue),
      this.catalog.due,
      Math.min(...ends) + this.#margin,
    );
  }

  stop(): void {
    this.stopped = true;
    this.endpoint.cancel();
    void this.idle().then(() => this.storage.close());
  }
}
