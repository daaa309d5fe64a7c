import { link, mkdir, open, readdir, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { HubbubError } from "../errors.js";
import type { Storage } from "../storage.js";

const MOST_ATTEMPTS = 200;

const isRace = (error: unknown) =>
  ["EEXIST", "ENOENT"].includes((error as NodeJS.ErrnoException).code ?? "");

async function writeDurably(path: string, text?: string): Promise<void> {
  const file = await open(path, text === undefined ? "r" : "wx", 0o600);
  try {
    if (text !== undefined) await file.writeFile(text);
    await file.sync();
  } finally {
    await file.close();
  }
}

/**
 * State in a folder. Node has no file locks, and a lock file outlives a crash. So a document is
 * its highest-numbered file, and a writer adds the next by a hard link, which only one can make.
 */
export class Folder implements Storage {
  /** The path is found late, since a user without a home folder must not hurt the app. */
  constructor(private readonly find: () => string) {}

  private get path(): string {
    return this.find();
  }

  async update(name: string, change: (text?: string) => string | undefined): Promise<void> {
    await mkdir(this.path, { recursive: true, mode: 0o700 });
    for (let attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
      try {
        if (await this.#attempt(name, change)) return;
      } catch (error) {
        if (!isRace(error)) throw error;
      }
      await sleep(crypto.getRandomValues(new Uint8Array(1))[0] % (attempt + 2));
    }
    throw new HubbubError(`${this.path} keeps changing`);
  }

  async #attempt(name: string, change: (text?: string) => string | undefined): Promise<boolean> {
    const fileOf = (version: number) => join(this.path, `${name}.${version}.json`);
    let { newest: version } = await this.#list(name);
    const text = version ? await readFile(fileOf(version), "utf8") : undefined;
    const changed = change(text);
    if (changed !== text) {
      const draft = `${fileOf(++version)}.${crypto.randomUUID()}`;
      try {
        await writeDurably(draft, changed);
        await link(draft, fileOf(version));
      } finally {
        await rm(draft, { force: true });
      }
      if (process.platform !== "win32") await writeDurably(this.path);
    }
    // A slow writer can take a number that others have used and deleted. That one is never newest.
    const { newest, older } = await this.#list(name);
    await Promise.all(older.map((file) => rm(join(this.path, file), { force: true })));
    return newest === version;
  }

  async #list(name: string): Promise<{ newest: number; older: string[] }> {
    const pattern = new RegExp(`^${name}\\.(\\d+)\\.json(\\.[-0-9a-f]{36})?$`);
    const files = (await readdir(this.path)).flatMap((file) => {
      const [, version, draft] = pattern.exec(file) ?? [];
      return version ? [{ file, version: Number(version), draft }] : [];
    });
    const newest = Math.max(0, ...files.map(({ version, draft }) => (draft ? 0 : version)));
    return { newest, older: files.filter((f) => f.version < newest).map((f) => f.file) };
  }

  inTurn<T>(task: () => Promise<T>): Promise<T> {
    return task();
  }

  close(): void {}
}
