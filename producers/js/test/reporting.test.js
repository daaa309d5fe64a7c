import assert from "node:assert/strict";
import { test } from "node:test";
import { Client, InputError, RefusedError } from "../dist/node/index.js";
import {
  A,
  B,
  C,
  costing,
  DAY,
  entriesOf,
  eventually,
  HOUR,
  MIDNIGHT,
  NULL,
  OTHER,
  rig,
  signed,
  truthful,
} from "./rig.js";

test("a first run delivers what was recorded before the manifest came", async (t) => {
  const r = await rig(t, truthful("one"), truthful("two"), truthful("hourly", { window: HOUR }));
  const client = r.client();
  client.record("two", " b ");
  client.record("hourly", "unlisted");
  assert.equal(await client.flush(), true);
  assert.deepEqual(r.cells(), [[NULL, B, OTHER]]);
  assert.deepEqual((await client.history())[1], {
    ...{ metric: "two", window: new Date(1000 * MIDNIGHT), epsilon: 20, status: "sent" },
    fingerprint: r.manifests[1].fingerprint,
    upload: r.uploads[0].toString("hex", 4, 20),
    payload: "01000000",
  });
  assert.deepEqual((await client.spent()).get("two"), { reports: 1, epsilon: 20 });
});

test("a busy device and an idle one make the same requests, of the same sizes", async (t) => {
  const traffic = [];
  for (const events of [0, 1000]) {
    const r = await rig(t, truthful("m"), signed("w", "words"), signed("s", "subset"));
    for (const day of [0, 1, 5, 6]) {
      r.now = MIDNIGHT + day * DAY + HOUR;
      const client = r.client();
      await client.tick();
      for (let i = 0; i < events; i++) client.record("mws"[i % 3], `${i}`);
      await client.close();
    }
    const windows = r.uploads.map((body) => (entriesOf(body)[0].window - MIDNIGHT) / DAY);
    assert.deepEqual(windows, [0, 1, 5]);
    traffic.push([r.requests, r.uploads.map((body) => body.length)]);
  }
  assert.deepEqual(traffic[0], traffic[1]);
});

test("an event alone does not show that the app ran", async (t) => {
  const r = await rig(t, truthful("m"));
  const client = r.client();
  await client.tick();
  r.now += DAY; // asleep
  client.record("m", "a");
  r.now += DAY;
  await client.flush();
  assert.deepEqual(r.cells(), [[NULL], [NULL]]);
});

test("an upload leaves after a random delay within a quarter of the grace", async (t) => {
  const r = await rig(t, truthful("m", { window: 100, grace: 80 }));
  const [client, delays] = [r.client(), new Set()];
  await client.tick();
  for (let window = 1; window <= 12; window++) {
    const end = (r.now = MIDNIGHT + HOUR + 100 * window);
    for (; r.uploads.length < window; r.now += 4) await client.tick();
    delays.add(r.now - 4 - end);
  }
  // Five steps are equally likely, so all twelve agree once in 5**11 runs.
  assert.ok(delays.size > 1 && Math.min(...delays) > 0 && Math.max(...delays) <= 24, [...delays]);
});

test("the client's own timer reports each window", async (t) => {
  const r = await rig(t, truthful("m", { window: 1, grace: 2 }));
  r.serverNow = Date.now() / 1000;
  r.client({ background: true, clock: Date.now });
  await eventually(() => r.uploads.length >= 2);
});

test("the sample is uniform over all clients of a folder, and over restarts", async (t) => {
  const r = await rig(t, ...Array.from({ length: 600 }, (_, i) => truthful(`m${i}`)));
  const [first, second] = [r.client(), r.client()];
  const record = (client, value, times) => {
    for (const { name } of r.manifests) for (let i = 0; i < times; i++) client.record(name, value);
  };
  await Promise.all([first.tick(), second.tick()]);
  record(first, "a", 1);
  record(second, "b", 6);
  await Promise.all([first.close(60_000), second.close(60_000)]);
  const third = r.client();
  await third.tick();
  record(third, "c", 3);
  await third.flush(60_000);
  for (const [item, share] of [
    [A, 0.1],
    [B, 0.6],
    [C, 0.3],
  ]) {
    const count = r.cells()[0].filter((cell) => cell === item).length;
    // Six deviations: a false alarm in under one run of ten million.
    assert.ok(Math.abs(count - 600 * share) < 6 * Math.sqrt(600 * share * (1 - share)), `${count}`);
  }
});

test("record takes anything, and a bad value makes a null report", async (t) => {
  const loop = [];
  loop.push(loop);
  const hostile = new Proxy({}, { getPrototypeOf: () => assert.fail("secret") });
  const bad = [
    NaN,
    undefined,
    Symbol(),
    () => {},
    new Date(),
    new Uint8Array(5e6),
    loop,
    hostile,
    ["a", 1],
  ];
  const odd = ["\ud800", "x".repeat(5e6), 10n ** 30n, Infinity];
  const values = [...bad, ...odd, `${" ".repeat(5e6)}c`];
  const r = await rig(t, ...values.map((_, i) => truthful(`m${i}`)));
  const client = r.client();
  values.forEach((value, i) => client.record(`m${i}`, value));
  for (const name of ["nope", "__proto__", null, Symbol(), hostile]) client.record(name, "a");
  assert.deepEqual(r.requests, []);
  await client.flush();
  assert.deepEqual(r.cells(), [[...bad.map(() => NULL), ...odd.map(() => OTHER), C]]);
  assert.equal(client.problems.get("text is longer than 2048 characters"), 1);
  assert.doesNotMatch([...client.problems.keys()].join(), /secret/);
});

test("memory and state stay small however much is recorded", async (t) => {
  const r = await rig(t, truthful("m"));
  const client = r.client();
  for (let i = 0; i < 50_000; i++) client.record(i % 10 ? "m" : `unknown${i}`, i);
  await client.history();
  assert.ok(r.stored().length < 70_000, "before the manifest");
  await client.tick();
  for (let i = 0; i < 50_000; i++) client.record("m", i);
  await client.close();
  assert.ok(r.stored().length < 7000);
});

test("a strict client throws what another would count", async (t) => {
  const r = await rig(t, truthful("m"), signed("n", "linear"));
  const client = r.client({ strict: true });
  await client.tick();
  for (const event of [
    ["m", NaN],
    ["m", "\ud800"],
    ["m", {}],
    ["n", "fast"],
    ["typo", 1],
  ]) {
    assert.throws(() => client.record(...event), InputError);
  }
  assert.throws(() => r.client({ strict: true, metrics: ["n"] }).record("m", "a"), RefusedError);
  r.down = true;
  await assert.rejects(client.flush(), /cannot reach/);
});

test("bad arguments are named", () => {
  for (const url of ["stats.example.com", "ftp://host", "https://user:word@host", undefined]) {
    assert.throws(() => new Client(url), /URL must look like/);
  }
  const bad = {
    max_epsilon: 1,
    dailyEpsilon: NaN,
    enabled: "false",
    metrics: "m",
    labels: { a: [] },
  };
  for (const [name, value] of Object.entries(bad)) {
    assert.throws(() => new Client("http://127.0.0.1", { [name]: value }), new RegExp(name));
  }
});

test("metrics that cannot be run or afforded are skipped, each with its reason", async (t) => {
  const r = await rig(
    t,
    ...[costing("dear", 9), costing("first", 8), costing("often", 0.01, { window: 1 })],
    ...[truthful("lying", { epsilon: 1 }), costing("rap", 1, { mechanism: "rappor" })],
    ...[costing("sets", 1, { kind: "itemset" }), costing("second", 8), costing("third", 0.01)],
  );
  const client = r.client({ maxEpsilon: undefined, dailyEpsilon: undefined });
  await client.flush();
  assert.deepEqual([...(await client.spent()).keys()], ["first", "second"]);
  const reasons = {
    dear: /above maxEpsilon \(8\)/,
    often: /864 a day beside 8 .* dailyEpsilon \(16\)/,
    lying: /thresholds spend epsilon 19.98/,
    rap: /cannot run the mechanism "rappor"; for histogram it has auto, hcms/,
    sets: /cannot run the kind "itemset"/,
    third: /dailyEpsilon/,
  };
  for (const [name, reason] of Object.entries(reasons))
    assert.match(client.skipped.get(name), reason);
  assert.equal(r.warnings.callCount(), 6);
});

test("a shipped manifest is never fetched, and `metrics` and `labels` apply", async (t) => {
  const r = await rig(t, truthful("one"), truthful("two", { by: { os: ["ios", "web"] } }));
  const options = { metrics: ["two", "absent"], labels: { os: "web", unused: 1 } };
  const client = r.client({ manifest: r.document(), ...options });
  client.record("two", "c");
  await client.flush();
  assert.deepEqual(r.requests, ["/v1/reports"]);
  assert.deepEqual(
    (await client.history()).map((report) => report.payload),
    ["010002000000"],
  );
  assert.deepEqual([...client.skipped], [["absent", "the service offers no such metric"]]);
});

test("a shipped manifest that is none is named", async (t) => {
  const r = await rig(t);
  const client = r.client({ manifest: "manifest.json" });
  assert.equal(await client.flush(), false);
  assert.match([...client.problems.keys()][0], /not a manifest/);
  assert.equal(await client.optOut(), true);
});
