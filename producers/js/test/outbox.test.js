import assert from "node:assert/strict";
import { test } from "node:test";
import { backoff } from "../dist/endpoint.js";
import { tidy } from "../dist/outbox.js";
import { A, B, DAY, eventually, rig, truthful } from "./rig.js";

const statuses = async (client) => (await client.history()).map((report) => report.status);

test("failures, lost replies and captive portals are retried with the same bytes", async (t) => {
  const r = await rig(t, truthful("m"));
  const portal = [
    [200, "<html>"],
    [202, "<html>"],
    [302, "", { Location: "/login" }],
  ];
  r.replies.push([503], [429], [408], (response) => response.destroy(), ...portal);
  const client = r.client();
  for (let i = 0; i < 7; i++) assert.equal(await client.flush(), false);
  assert.equal(await client.flush(), true);
  assert.deepEqual(r.uploads, Array(8).fill(r.uploads[0]));
  assert.ok(!r.requests.includes("/login"));
});

test("a refusal is final, and history gives its reason", async (t) => {
  const r = await rig(t, truthful("m"), truthful("n"));
  const refused = [{ fingerprint: r.manifests[1].fingerprint, reason: "late" }];
  r.replies.push([202, JSON.stringify({ refused })], [400]);
  const client = r.client();
  await client.flush();
  r.now += DAY;
  await client.flush();
  await client.flush();
  assert.equal(r.uploads.length, 2);
  assert.deepEqual(await statuses(client), [
    "sent",
    "refused: late",
    ...Array(2).fill("refused: HTTP 400"),
  ]);
});

test("the backoff outlives a restart, and even a flush keeps to Retry-After", async (t) => {
  const r = await rig(t, truthful("m"));
  r.replies.push([503], [429, "", { "Retry-After": "600" }]);
  await r.client().flush();
  const attemptsAfter = async (seconds, step) => {
    r.now += seconds;
    await r.client()[step]();
    return r.uploads.length;
  };
  assert.equal(await attemptsAfter(2, "tick"), 1);
  assert.equal(await attemptsAfter(3, "tick"), 2);
  assert.equal(await attemptsAfter(599, "flush"), 2);
  assert.equal(await attemptsAfter(1, "tick"), 3);
});

test("the backoff doubles from 5 seconds to an hour, less jitter", () => {
  assert.deepEqual(
    [1, 2, 3, 5000].map((failures) => backoff(failures, 0)),
    [5, 10, 20, 3600],
  );
  assert.equal(backoff(2, 0.5), 7.5);
});

test("an offline device reports on its cached manifest, and sends what still counts", async (t) => {
  const r = await rig(t, truthful("m", { grace: 2 * DAY }));
  const client = r.client();
  await client.tick();
  r.down = true;
  for (const value of ["c", "b", "a"]) {
    const offline = r.client();
    offline.record("m", value);
    assert.equal(await offline.flush(), false);
    await offline.close();
    r.now += DAY;
  }
  r.down = false;
  await r.client().tick();
  assert.deepEqual(r.cells(), [[B], [A]]);
  assert.deepEqual(await statuses(client), ["expired", "sent", "sent"]);
});

test("the outbox is capped, and the oldest uploads go first", () => {
  for (const [payload, room] of [
    ["00", 2000],
    ["00".repeat(8192), 128],
  ]) {
    const reports = [{ status: "waiting", closes: 9, payload }];
    const state = { uploads: Array.from({ length: 2500 }, (_, id) => ({ id, due: 0, reports })) };
    tidy(state, 0);
    assert.deepEqual([state.uploads.length, state.uploads.at(-1).id], [room, 2499]);
  }
});

test("flush and close give up on a service that never answers", async (t) => {
  const r = await rig(t, truthful("m"));
  const client = r.client();
  let request;
  r.replies.push((response) => (request = response.socket));
  assert.equal(await client.flush(20), false);
  await eventually(() => request);
  await client.close(20);
  await eventually(() => request.destroyed);
  assert.deepEqual(await statuses(client), ["waiting"]);
});
