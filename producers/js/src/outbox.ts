/** Sends stored uploads, and retries each with the same bytes until the service has judged it. */

import { backoff, type Endpoint, LONGEST_ASKED, type Reply } from "./endpoint.js";
import { UnavailableError } from "./errors.js";
import { fromJson, isObject } from "./fields.js";
import { LONGEST_DELAY } from "./ledger.js";
import type { Noise } from "./noise.js";
import {
  isWaiting,
  type State,
  type Stored,
  transact,
  type Upload,
  waitingUploads,
} from "./state.js";
import type { Storage } from "./storage.js";
import { unhex } from "./texts.js";
import { uploadBytes } from "./wire.js";

const MOST_REPORTS = 2000;
const MOST_REMEMBERED = 200; // reports that no longer wait
const MOST_BYTES = 2 ** 20;

/** Expires what can no longer count, and keeps to the caps. The oldest uploads go first, whole. */
export function tidy(state: State, now: number): void {
  // A wait longer than any that is ever set means that the clock was set back.
  if (state.retryAt > now + LONGEST_ASKED) state.retryAt = state.askedUntil = 0;
  for (const upload of waitingUploads(state)) {
    if (upload.due > now + LONGEST_DELAY) upload.due = now;
    if (upload.reports.every(({ closes }) => closes <= now)) {
      for (const report of upload.reports.filter(isWaiting)) report.status = "expired";
    }
  }
  let [newer, bytes] = [0, 0];
  const stays = ({ reports }: Upload) => {
    const room = reports.some(isWaiting) ? MOST_REPORTS : MOST_REMEMBERED;
    const fits = newer < room && bytes < MOST_BYTES;
    newer += reports.length;
    for (const { payload } of reports) bytes += payload.length / 2;
    return fits;
  };
  state.uploads = state.uploads.reverse().filter(stays).reverse();
}

export const nextDue = (state: State): number =>
  Math.max(Math.min(...waitingUploads(state).map(({ due }) => due)), state.retryAt);

/** What the reply makes of each report, unless it is no verdict: a captive portal's, say. */
function verdictOf({ status, text }: Reply): ((report: Stored) => string) | undefined {
  const content = fromJson(text);
  if ((status === 202 || status === 422) && isObject(content) && Array.isArray(content.refused)) {
    const refused = content.refused.filter(isObject);
    return ({ fingerprint }) => {
      const refusal = refused.find((entry) => entry.fingerprint === fingerprint);
      return refusal ? `refused: ${String(refusal.reason).slice(0, 40)}` : "sent";
    };
  }
  if (status >= 400 && status < 500 && status !== 408 && status !== 429) {
    return () => `refused: HTTP ${status}`;
  }
}

export class Outbox {
  constructor(
    private readonly storage: Storage,
    private readonly endpoint: Endpoint,
    private readonly now: () => number,
    private readonly noise: Noise,
  ) {}

  /** Sends what is due. Throws UnavailableError at the first failure. */
  send(mayGoOn: () => boolean): Promise<void> {
    return this.storage.inTurn(async () => {
      while (mayGoOn()) {
        const upload = await transact(this.storage, (state) => this.#claim(state));
        if (!upload || !mayGoOn()) return;
        await this.#post(upload);
      }
    });
  }

  /** The attempt counts as failed until it ends well, since the page may not live that long. */
  #claim(state: State): Upload | undefined {
    const now = this.now();
    if (nextDue(state) > now) return;
    state.retryAt = now + backoff(++state.failures, this.noise.fraction());
    return waitingUploads(state).find(({ due }) => due <= now);
  }

  async #post({ id, reports }: Upload): Promise<void> {
    const entries = reports.filter(isWaiting).map((r) => ({ ...r, report: unhex(r.payload) }));
    const reply = await this.endpoint.request("/v1/reports", uploadBytes(unhex(id), entries));
    const verdict = verdictOf(reply);
    await transact(this.storage, (state) => {
      if (verdict) {
        state.failures = state.retryAt = state.askedUntil = 0;
        const stored = state.uploads.find((upload) => upload.id === id)?.reports ?? [];
        for (const report of stored.filter(isWaiting)) report.status = verdict(report);
      } else {
        state.askedUntil = this.now() + reply.retryAfter;
        state.retryAt = Math.max(state.retryAt, state.askedUntil);
      }
    });
    if (!verdict) {
      throw new UnavailableError(`${this.endpoint.url} took no upload (HTTP ${reply.status})`);
    }
  }
}
