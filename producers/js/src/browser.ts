import { BaseClient } from "./client.js";
import { Database } from "./database.js";
import type { Options } from "./options.js";

export * from "./exports.js";

export interface ClientOptions extends Options {
  /** The IndexedDB database. By default, one for each service. */
  database?: string;
}

interface Signals {
  doNotTrack?: string | null;
  globalPrivacyControl?: boolean;
}

/** For pages and workers. All tabs of an origin are one device. */
export class Client extends BaseClient {
  constructor(url: string, { database, ...options }: ClientOptions = {}) {
    const signals = globalThis.navigator as Signals | undefined;
    super(url, options, {
      storage: (service) => new Database(database ?? `hubbub ${service}`),
      doNotTrack: signals?.doNotTrack === "1" || signals?.globalPrivacyControl === true,
      onPause(callback, signal) {
        for (const event of ["visibilitychange", "pagehide"]) {
          globalThis.addEventListener?.(event, callback, { signal });
        }
      },
    });
  }
}
