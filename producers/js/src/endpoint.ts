import { InputError, UnavailableError } from "./errors.js";

export const LONGEST_ASKED = 86_400;
const [FIRST_PAUSE, LONGEST_PAUSE] = [5, 3600];
const TIMEOUT_MS = 10_000;
const MOST_REPLY_BYTES = 64 * 2 ** 20;

export interface Reply {
  status: number;
  text: string;
  /** In seconds. */
  retryAfter: number;
  /** By the service's clock, in Unix seconds. */
  time?: number;
}

/** The service, reached with no cookie, no referrer and no need for a preflight. */
export class Endpoint {
  readonly url: string;
  #requests = new Set<AbortController>();

  constructor(url: string) {
    if (!/^https?:\/\/[^\s/?#@]+(\/[^\s?#]*)?$/.test(url)) {
      throw new InputError("the service's URL must look like https://stats.example.com");
    }
    this.url = url.replace(/\/+$/, "");
  }

  async request(path: string, body?: Uint8Array<ArrayBuffer>): Promise<Reply> {
    const request = new AbortController();
    const timer = setTimeout(() => request.abort(), TIMEOUT_MS);
    this.#requests.add(request);
    try {
      const response = await fetch(this.url + path, {
        method: body ? "POST" : "GET",
        body,
        cache: "no-store", // an ETag could serve as a cookie
        credentials: "omit",
        redirect: "error",
        referrerPolicy: "no-referrer",
        signal: request.signal,
      });
      const [reader, decoder] = [response.body?.getReader(), new TextDecoder()];
      let text = "";
      for (let chunk; (chunk = (await reader?.read())?.value);) {
        text += decoder.decode(chunk, { stream: true });
        if (text.length > MOST_REPLY_BYTES) request.abort();
      }
      const time = Date.parse(response.headers.get("Date") ?? "") / 1000 || undefined;
      const wait = response.headers.get("Retry-After") ?? "";
      const retryAfter = Number(wait) || Date.parse(wait) / 1000 - (time ?? NaN) || 0;
      return {
        status: response.status,
        text,
        time,
        retryAfter: Math.min(retryAfter, LONGEST_ASKED),
      };
    } catch {
      throw new UnavailableError(`cannot reach ${this.url}`);
    } finally {
      clearTimeout(timer);
      request.abort();
      this.#requests.delete(request);
    }
  }

  cancel(): void {
    for (const request of this.#requests) request.abort();
  }
}

/** Seconds to wait after that many failures in a row. `jitter` is in [0, 1). */
export const backoff = (failures: number, jitter: number): number =>
  Math.min(FIRST_PAUSE * 2 ** (failures - 1), LONGEST_PAUSE) * (1 - jitter / 2);
