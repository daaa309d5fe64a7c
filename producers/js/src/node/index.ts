import { createHash } from "node:crypto";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { BaseClient } from "../client.js";
import type { Options } from "../options.js";
import { Folder } from "./folder.js";

export * from "../exports.js";

export interface ClientOptions extends Options {
  /** The state folder. By default, one for each service among the user's application data. */
  stateDir?: string;
}

function usualFolder(url: string): string {
  const { LOCALAPPDATA, XDG_STATE_HOME } = process.env;
  const base =
    process.platform === "win32"
      ? LOCALAPPDATA || join(homedir(), "AppData", "Local")
      : process.platform === "darwin"
        ? join(homedir(), "Library", "Application Support")
        : XDG_STATE_HOME || join(homedir(), ".local", "state");
  return join(base, "hubbub-js", createHash("sha256").update(url).digest("hex").slice(0, 16));
}

const atExit = new Set<() => void>();

function exiting(): void {
  const callbacks = [...atExit];
  atExit.clear(); // or their work would bring on this event again, without end
  for (const callback of callbacks) callback();
}

/** For Node. All processes that share a state folder are one device. */
export class Client extends BaseClient {
  constructor(url: string, { stateDir, ...options }: ClientOptions = {}) {
    const folder = stateDir === undefined ? undefined : resolve(stateDir);
    super(url, options, {
      storage: (service) => new Folder(() => folder ?? usualFolder(service)),
      doNotTrack: !/^(0|false|no)?$/i.test(process.env.DO_NOT_TRACK ?? ""),
      onPause(callback, signal) {
        atExit.add(callback);
        signal.addEventListener("abort", () => atExit.delete(callback));
        process.off("beforeExit", exiting).on("beforeExit", exiting);
      },
    });
  }
}
