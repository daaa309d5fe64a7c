/** A device on a clock of its own, and a listener that keeps what the device sends. */

import assert from "node:assert/strict";
import { createCipheriv } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { beforeEach } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { fingerprintOf } from "../dist/fingerprint.js";
import { Client } from "../dist/node/index.js";
import { vectors } from "./vectors.js";

export const [HOUR, DAY] = [3600, 86_400];
export const MIDNIGHT = 20_000 * DAY;
export const [A, B, C, OTHER, NULL] = [0, 1, 2, 3, 4];

delete process.env.DO_NOT_TRACK;

// Every test draws from one fixed stream of coins.
beforeEach(() => {
  const coins = createCipheriv("aes-128-ctr", Buffer.alloc(16), Buffer.alloc(16));
  crypto.getRandomValues = (array) => {
    const bytes = new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
    bytes.set(coins.update(Buffer.alloc(bytes.length)));
    return array;
  };
});

const TEMPLATES = vectors("reports").map((vector) => vector.manifest);

export async function signed(name, template, changes = {}) {
  const manifest = TEMPLATES.find((candidate) => candidate.name === template);
  const content = { ...manifest, name, ...changes };
  return { ...content, fingerprint: await fingerprintOf(content) };
}

/** A histogram of a, b and c whose report is its item, but for odds of 1 in 100 million. */
export const truthful = (name, changes) =>
  signed(name, "grr", {
    epsilon: 20,
    values: ["a", "b", "c"],
    sections: [{ oracle: "grr", items: 5, keep: 2 ** 32 - 45 }],
    ...changes,
  });

export const costing = (name, epsilon, changes) =>
  truthful(name, { epsilon, sections: [{ oracle: "grr", items: 5, keep: 1 }], ...changes });

export function entriesOf(body) {
  const entries = [];
  for (let at = 22; at < body.length; at += 20 + body.readUInt32LE(at + 16)) {
    entries.push({ window: body.readUInt32LE(at + 8), cell: body.readUInt32LE(at + 20) });
  }
  return entries;
}

export async function eventually(check) {
  for (const deadline = Date.now() + 60_000; !(await check()); await sleep(10)) {
    assert.ok(Date.now() < deadline, `still false: ${check}`);
  }
}

export async function rig(t, ...manifests) {
  const folder = mkdtempSync(join(tmpdir(), "hubbub-"));
  const clients = [];
  const self = {
    manifests: await Promise.all(manifests),
    stateDir: join(folder, "state"),
    now: MIDNIGHT + HOUR,
    requests: [],
    uploads: [],
    /** For the next uploads: [status, body, headers], or a function that takes the response. */
    replies: [],
    down: false,
    warnings: t.mock.method(console, "warn", () => {}).mock,
    document: () => ({
      format: 1,
      metrics: Object.fromEntries(self.manifests.map((manifest) => [manifest.name, manifest])),
    }),
    cells: () => self.uploads.map((body) => entriesOf(body).map(({ cell }) => cell)),
    files: () => readdirSync(self.stateDir).map((name) => join(self.stateDir, name)),
    stored: () =>
      self
        .files()
        .map((file) => readFileSync(file, "utf8"))
        .join(),
    client(options) {
      const usual = {
        stateDir: self.stateDir,
        maxEpsilon: 20,
        dailyEpsilon: 1e7,
        background: false,
      };
      clients.push(new Client(self.url, { ...usual, clock: () => 1000 * self.now, ...options }));
      return clients.at(-1);
    },
  };
  const server = createServer(async (request, response) => {
    const body = await buffer(request);
    self.requests.push(request.url);
    if (self.down) return response.destroy();
    response.setHeader("Date", new Date(1000 * (self.serverNow ?? self.now)).toUTCString());
    if (request.method === "GET") return response.end(JSON.stringify(self.document()));
    self.uploads.push(body);
    const reply = self.replies.shift() ?? [202, '{"refused":[]}'];
    if (typeof reply === "function") reply(response);
    else response.writeHead(reply[0], reply[2]).end(reply[1]);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  self.url = `http://127.0.0.1:${server.address().port}`;
  t.after(async () => {
    await Promise.allSettled(clients.map((client) => client.close(60_000)));
    server.closeAllConnections();
    server.close();
    rmSync(folder, { recursive: true, maxRetries: 5 });
  });
  return self;
}
