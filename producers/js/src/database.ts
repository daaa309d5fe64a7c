import { HubbubError, messageOf } from "./errors.js";
import type { Storage } from "./storage.js";

const DOCUMENTS = "documents";

/** State in IndexedDB, whose transactions are isolated across all tabs and workers of an origin. */
export class Database implements Storage {
  #connection?: Promise<IDBDatabase>;

  constructor(private readonly name: string) {}

  #connect(): Promise<IDBDatabase> {
    return new Promise((resolve, reject) => {
      if (!globalThis.navigator?.locks)
        throw new HubbubError("it needs a page on HTTPS or localhost");
      const request = indexedDB.open(this.name, 1);
      request.onupgradeneeded = () => request.result.createObjectStore(DOCUMENTS);
      request.onerror = () => reject(request.error ?? new HubbubError("IndexedDB did not open"));
      request.onsuccess = () => {
        request.result.onversionchange = request.result.onclose = () => this.close();
        resolve(request.result);
      };
    });
  }

  async update(name: string, change: (text?: string) => string | undefined): Promise<void> {
    try {
      const database = await (this.#connection ??= this.#connect());
      const transaction = database.transaction(DOCUMENTS, "readwrite", { durability: "strict" });
      const documents = transaction.objectStore(DOCUMENTS);
      const request = documents.get(name) as IDBRequest<string | undefined>;
      await new Promise((resolve, reject) => {
        transaction.oncomplete = resolve;
        transaction.onabort = () => reject(transaction.error ?? new HubbubError("it was aborted"));
        request.onsuccess = () => {
          try {
            const changed = change(request.result);
            if (changed !== request.result) documents.put(changed, name);
            transaction.commit(); // at once, since the page may be closing
          } catch (error) {
            reject(new HubbubError(messageOf(error)));
          }
        };
      });
    } catch (error) {
      this.close(); // browsers drop connections; the next update makes a new one
      throw error;
    }
  }

  async inTurn<T>(task: () => Promise<T>): Promise<T> {
    return await navigator.locks.request(this.name, task);
  }

  close(): void {
    this.#connection?.then((database) => database.close()).catch(() => {});
    this.#connection = undefined;
  }
}
