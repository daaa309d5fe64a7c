/** Gets the manifest: shipped with the app, or else fetched and cached. */

import { backoff, type Endpoint, LONGEST_ASKED } from "./endpoint.js";
import type { Enrolment } from "./enrolment.js";
import { UnavailableError } from "./errors.js";
import { DAY } from "./manifest.js";
import type { Noise } from "./noise.js";
import type { Storage } from "./storage.js";

const FRESH_FOR = 3600;
// Past this, a wrong clock would silence the device for as long, since spending only moves forward.
const FURTHEST_AHEAD = 30 * DAY;

interface Cached {
  url: string;
  fetched: number;
  /** The same moment, by the service's clock. */
  time?: number;
  /** As it was sent: JSON.stringify would lose a negative zero, and with it the fingerprint. */
  text: string;
}

export class Catalog {
  enrolment?: Enrolment;
  /** When to ask the service next. */
  due = 0;
  /** No window that starts after this is spent. */
  horizon = Infinity;
  #isFirstHand = false;
  #text?: string;
  #failures = 0;

  constructor(
    private readonly storage: Storage,
    private readonly endpoint: Endpoint,
    private readonly enrol: (document: unknown) => Promise<Enrolment>,
    private readonly noise: Noise,
  ) {}

  async load(shipped?: object | string): Promise<void> {
    if (shipped) {
      this.due = Infinity;
      this.enrolment = await this.enrol(shipped);
      return;
    }
    let stored: string | undefined;
    await this.storage.update("manifest", (text) => (stored = text));
    try {
      const { url, fetched, time, text } = JSON.parse(stored ?? "") as Cached;
      if (url !== this.endpoint.url) return;
      await this.#adopt(text, time);
      this.due = fetched + FRESH_FOR;
    } catch {
      // Absent or damaged, so it is fetched.
    }
  }

  /** A flush takes no other's word for it, so that a test or a demo sees a changed metric. */
  isStale(now: number, flushing: boolean): boolean {
    if (this.due === Infinity) return false;
    return this.due <= now || this.due > now + LONGEST_ASKED || (flushing && !this.#isFirstHand);
  }

  async refresh(now: number): Promise<void> {
    const { url } = this.endpoint;
    this.due = now + backoff(++this.#failures, this.noise.fraction());
    const { status, text, time, retryAfter } = await this.endpoint.request("/v1/manifest");
    this.due = Math.max(this.due, now + retryAfter);
    if (status !== 200 || !text.startsWith("{")) {
      throw new UnavailableError(`${url} sent no manifest (HTTP ${status})`);
    }
    await this.#adopt(text, time);
    [this.due, this.#failures, this.#isFirstHand] = [now + FRESH_FOR, 0, true];
    await this.storage.update("manifest", () => JSON.stringify({ url, fetched: now, time, text }));
  }

  async #adopt(text: string, time = Infinity): Promise<void> {
    if (text !== this.#text) this.enrolment = await this.enrol(text);
    [this.#text, this.horizon] = [text, time + FURTHEST_AHEAD];
  }
}
