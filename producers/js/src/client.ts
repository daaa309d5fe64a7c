import { Endpoint } from "./endpoint.js";
import { Engine, SLOWEST_PACE } from "./engine.js";
import { HubbubError, InputError, quoted, RefusedError, UnavailableError } from "./errors.js";
import { NAME } from "./manifest.js";
import { Noise } from "./noise.js";
import { type Options, type Settings, settingsOf } from "./options.js";
import { kept } from "./sample.js";
import { consents, EVERYTHING, type State } from "./state.js";
import type { Platform } from "./storage.js";
import { wellFormed } from "./texts.js";

const MOST_PROBLEMS = 64;
const MOST_UNKNOWN = 64; // metric names, before a manifest has them
const BETWEEN_SAVES_MS = 100;

type Scalar = string | number | bigint | boolean | null | undefined;
type Pair = readonly [key: Scalar, number: number | null];

/** Text or a number; for a `key_value` metric, one pair or several. */
export type Value =
  Scalar | Pair | readonly Pair[] | ReadonlyMap<Scalar, number> | Readonly<Record<string, number>>;

export interface Report {
  metric: string;
  /** Its start, which is all that the service is told of the time. */
  window: Date;
  epsilon: number;
  /** "waiting", "sent", "expired", "withdrawn", or "refused: " and why. */
  status: string;
  fingerprint: string;
  /** The random ID of the upload that holds it, in hexadecimal. */
  upload: string;
  /** The randomized bytes, in hexadecimal. */
  payload: string;
}

export interface Spending {
  reports: number;
  epsilon: number;
}

/** The task's result, or undefined if it takes longer. */
function within<T>(milliseconds: number, task: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, Math.min(milliseconds, 2 ** 31 - 1));
    void task.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/**
 * Randomizes one device's events, and sends one report a metric and window.
 * Only bad arguments throw, and only from the constructor. `problems` counts what goes wrong later.
 */
export class BaseClient {
  /** How often each thing went wrong. The counts stay on the device. */
  readonly problems = new Map<string, number>();
  #settings: Settings;
  #engine: Engine;
  #active: boolean;
  #saving = false;
  #unknown = new Set<string>();
  #timer?: ReturnType<typeof setTimeout>;
  #closing = new AbortController();

  protected constructor(url: string, options: Options, platform: Platform) {
    const endpoint = new Endpoint(url);
    this.#settings = settingsOf(options);
    this.#engine = new Engine(
      platform.storage(endpoint.url),
      endpoint,
      this.#settings,
      (name, why) => this.#note(new RefusedError(`${quoted(name)} is skipped: ${why}`)),
    );
    this.#active = this.#settings.enabled ?? !platform.doNotTrack;
    if (!this.#active) return;
    this.#engine.observe();
    if (!this.#settings.background) return;
    platform.onPause(() => void this.#unattended(() => this.#saveRun()), this.#closing.signal);
    void this.#unattended(() => this.#exchange(false));
  }

  /** Notes an event. It never throws, waits or causes traffic. */
  record(metric: string, value?: Value): void {
    if (!this.#active) return;
    try {
      const { catalog, recorder } = this.#engine;
      const manifest = catalog.enrolment?.metrics.get(metric);
      if (!manifest && !this.#mayYetEnrol(metric)) return;
      const plain = kept(value, this.#complain);
      if (this.#settings.strict) {
        if (typeof plain === "string" && wellFormed(plain) !== plain) {
          this.#complain("text has a lone surrogate");
        }
        manifest?.encode(plain, {}, new Noise());
      }
      if (recorder.add(metric, manifest, this.#settings.now(), plain)) void this.#saveSoon();
    } catch (error) {
      if (this.#settings.strict) throw error;
      this.#note(error);
    }
  }

  /** An unknown metric's events are kept, since the next manifest may have it. */
  #mayYetEnrol(metric: string): boolean {
    const { metrics, strict } = this.#settings;
    const { enrolment } = this.#engine.catalog;
    const why =
      metrics && !metrics.includes(metric)
        ? "the metric is not among this client's metrics"
        : enrolment?.skipped.get(metric);
    if (why && strict) throw new RefusedError(why);
    if (why) return false;
    const isName = typeof metric === "string" && NAME.test(metric);
    if (enrolment || !isName) this.#complain(`there is no metric ${quoted(metric)}`);
    if (isName && this.#unknown.size < MOST_UNKNOWN) this.#unknown.add(metric);
    return this.#unknown.has(metric);
  }

  #complain = (problem: string): void => {
    if (this.#settings.strict) throw new InputError(problem);
    this.#count(problem);
  };

  /** A page can close at any moment, so a changed sample is saved at once. */
  async #saveSoon(): Promise<void> {
    if (this.#saving) return;
    this.#saving = true;
    const isBehind = () => this.#active && this.#engine.recorder.unsaved.size > 0;
    while (isBehind()) {
      await this.#unattended(() => this.#engine.save(() => {}));
      if (isBehind()) await new Promise((resolve) => setTimeout(resolve, BETWEEN_SAVES_MS));
    }
    this.#saving = false;
  }

  #saveRun(): Promise<unknown> {
    this.#engine.observe();
    return this.#engine.saveRuns();
  }

  async #exchange(flushing: boolean): Promise<boolean> {
    try {
      this.#engine.observe();
      return await this.#engine.exchange(flushing);
    } finally {
      clearTimeout(this.#timer);
      if (this.#active && this.#settings.background) {
        const seconds = Math.min(this.#engine.due - this.#settings.now(), SLOWEST_PACE);
        const tick = () => void this.#unattended(() => this.#exchange(false));
        this.#timer = setTimeout(tick, Math.max(1000 * seconds, 50));
        (this.#timer as { unref?: () => void }).unref?.(); // it must not keep Node running
      }
    }
  }

  /** Saves the samples, and sends what is due. The client's own timer does this. */
  async tick(): Promise<void> {
    if (this.#active) await this.#guarded(() => this.#exchange(false));
  }

  /**
   * Ends the open windows early and sends now, for tests and one-shot jobs. Later events in those
   * windows go unreported. Returns whether everything was delivered; the rest stays in the outbox.
   */
  async flush(timeoutMs = 10_000): Promise<boolean> {
    if (!this.#active) return true;
    return Boolean(await this.#guarded(() => within(timeoutMs, this.#exchange(true))));
  }

  /** Saves the samples, and gives an upload that is on its way until the timeout. */
  async close(timeoutMs = 2000): Promise<void> {
    const wasActive = this.#active;
    this.#active = false;
    this.#closing.abort();
    clearTimeout(this.#timer);
    const finish = () => within(timeoutMs, Promise.all([this.#saveRun(), this.#engine.idle()]));
    try {
      if (wasActive) await this.#guarded(finish);
    } finally {
      this.#engine.stop();
    }
  }

  /**
   * Stops for good, in every tab or process, and deletes all that has not left. Spending is kept.
   * With `metric`, only that one stops. Returns whether the choice was stored.
   */
  async optOut(metric?: string): Promise<boolean> {
    let stored = false;
    try {
      return (stored = await this.#switch(metric, true));
    } finally {
      if (!stored) await this.close(0);
    }
  }

  /** Undoes `optOut`. */
  async optIn(metric?: string): Promise<boolean> {
    const stored = await this.#switch(metric, false);
    if (this.#active && this.#settings.background) {
      void this.#unattended(() => this.#exchange(false));
    }
    return stored;
  }

  async #switch(metric: unknown, off: boolean): Promise<boolean> {
    // As a click handler, `optOut` is given an event.
    const name = metric && typeof metric === "string" ? metric : EVERYTHING;
    return Boolean(await this.#guarded(() => this.#engine.switch(name, off).then(() => true)));
  }

  async optedOut(metric?: string): Promise<boolean> {
    return Boolean(await this.#read((state) => !consents(state, metric)));
  }

  /** The newest reports, in order: their exact bytes, their cost, and whether they left. */
  async history(): Promise<Report[]> {
    const uploads = (await this.#read((state) => state.uploads)) ?? [];
    return uploads.flatMap(({ id: upload, reports }) =>
      reports.map(({ metric, window, epsilon, status, fingerprint, payload }) => ({
        ...{ metric, window: new Date(1000 * window), epsilon },
        ...{ status, fingerprint, upload, payload },
      })),
    );
  }

  /** By metric, over the device's whole life. */
  async spent(): Promise<Map<string, Spending>> {
    const spending = new Map<string, Spending>();
    (await this.#read((state) => state.accounts))?.forEach(({ reports, epsilon }, metric) => {
      if (reports) spending.set(metric, { reports, epsilon: epsilon / 1e9 });
    });
    return spending;
  }

  /** False once closed, and if `enabled` or Do Not Track has switched the client off. */
  get enabled(): boolean {
    return this.#active;
  }

  /** The metrics that the device does not report, with the reason for each. */
  get skipped(): Map<string, string> {
    const { catalog, leftOut } = this.#engine;
    return new Map([...(catalog.enrolment?.skipped ?? []), ...leftOut]);
  }

  #read<T>(query: (state: State) => T): Promise<T | undefined> {
    return this.#guarded(() => this.#engine.save(query));
  }

  #guarded<T>(step: () => Promise<T>): Promise<T | undefined> {
    return this.#settings.strict ? step() : this.#unattended(step);
  }

  async #unattended<T>(step: () => Promise<T>): Promise<T | undefined> {
    try {
      return await step();
    } catch (error) {
      this.#note(error);
    }
  }

  #note(error: unknown): void {
    // Another error's message might hold a recorded value.
    const kind = error instanceof Error ? error.name : "error";
    const problem = error instanceof HubbubError ? error.message : `an unexpected ${kind}`;
    if (this.#count(problem) && !(error instanceof UnavailableError)) {
      console.warn("Hubbub:", problem);
    }
  }

  /** Whether it is new. */
  #count(problem: string): boolean {
    const before = this.problems.get(problem) ?? 0;
    if (before || this.problems.size < MOST_PROBLEMS) this.problems.set(problem, before + 1);
    return this.problems.get(problem) === 1;
  }
}
