/** Where a device keeps its state. Each platform has one implementation. */
export interface Storage {
  /**
   * Replaces a document in one durable step, isolated from every other tab or process.
   * `change` may be called more than once, even on its own result; only the last call counts.
   */
  update(name: string, change: (text: string | undefined) => string | undefined): Promise<void>;
  /** Runs the task while no other tab runs one. It saves requests; no promise rests on it. */
  inTurn<T>(task: () => Promise<T>): Promise<T>;
  close(): void;
}

export interface Platform {
  storage(url: string): Storage;
  /** Whether the person has asked not to be tracked. */
  doNotTrack: boolean;
  /** Calls back at what may be the app's last chance to run, until the signal. */
  onPause(callback: () => void, until: AbortSignal): void;
}
