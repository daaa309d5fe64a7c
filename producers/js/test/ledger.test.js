import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { promisify } from "node:util";
import { Folder } from "../dist/node/folder.js";
import { A, costing, DAY, HOUR, NULL, rig, truthful } from "./rig.js";

async function runOnce(r, options) {
  const client = r.client(options);
  client.record("m", "a");
  await client.flush();
  await client.close();
  return client;
}

function inProcess(r, script) {
  const entry = JSON.stringify(new URL("../dist/node/index.js", import.meta.url));
  const options = JSON.stringify({ stateDir: r.stateDir, maxEpsilon: 20, dailyEpsilon: 20 });
  const start = `import { Client } from ${entry};
    const client = new Client("${r.url}", { ...${options}, clock: () => ${1000 * r.now} });`;
  return promisify(execFile)(process.execPath, ["--input-type=module", "-e", start + script]);
}

test("a restart, a clock set back and a changed manifest never spend twice", async (t) => {
  const r = await rig(t, truthful("m"));
  await runOnce(r);
  await runOnce(r);
  r.now -= 2 * DAY;
  await runOnce(r);
  r.now += 2 * DAY + 2 * HOUR;
  r.manifests = [await truthful("m", { window: HOUR })];
  await runOnce(r);
  assert.deepEqual(r.cells(), [[A]]);
  r.now += DAY;
  await runOnce(r);
  assert.deepEqual(r.cells(), [[A], [A]]);
});

test("a clock years ahead does not silence the device for years", async (t) => {
  const r = await rig(t, truthful("m"));
  r.serverNow = r.now;
  r.now += 1000 * DAY;
  await runOnce(r);
  assert.equal(r.uploads.length, 0);
  r.now = r.serverNow;
  await runOnce(r);
  assert.deepEqual(r.cells(), [[A]]);
});

test("new metric names buy the service no more of a day's budget", async (t) => {
  const r = await rig(t, costing("m", 0.1), costing("n", 0.2));
  const first = await runOnce(r, { dailyEpsilon: 0.3 });
  assert.equal((await first.spent()).size, 2);
  r.now += 2 * HOUR;
  r.manifests = [await costing("renamed", 0.1)];
  const second = await runOnce(r, { dailyEpsilon: 0.3 });
  assert.equal(r.uploads.length, 1);
  assert.match(second.skipped.get("renamed"), /dailyEpsilon/);
});

test("the lifetime ceiling ends reporting", async (t) => {
  const r = await rig(t, costing("m", 1));
  let client;
  for (let day = 0; day < 4; day++, r.now += DAY)
    client = await runOnce(r, { lifetimeEpsilon: 2.5 });
  assert.equal(r.uploads.length, 2);
  assert.match(client.skipped.get("m"), /lifetimeEpsilon/);
});

test("processes that share a folder make one upload", async (t) => {
  const r = await rig(t, truthful("m"));
  const script = 'client.record("m", "a"); await client.flush(60000);';
  await Promise.all(Array.from({ length: 4 }, () => inProcess(r, script)));
  assert.equal(new Set(r.uploads.map((body) => body.toString("hex"))).size, 1);
  assert.deepEqual((await r.client().spent()).get("m"), { reports: 1, epsilon: 20 });
});

test("a tool that just ends has saved its event, and its next run sends it", async (t) => {
  const r = await rig(t, truthful("m"));
  await inProcess(r, 'client.record("m", "a");');
  assert.equal(r.uploads.length, 0);
  r.now += 7 * DAY;
  await inProcess(r, "");
  assert.deepEqual(r.cells(), [[A]]);
});

test("after a crash between charge and reply, the same bytes are sent", async (t) => {
  const r = await rig(t, truthful("m"));
  const crashing = inProcess(r, 'client.record("m", "a"); await client.flush(60000);');
  r.replies.push(() => crashing.child.kill("SIGKILL"));
  await assert.rejects(crashing);
  await runOnce(r);
  assert.equal(r.uploads.length, 2);
  assert.deepEqual(r.uploads[0], r.uploads[1]);
});

test("writers that race lose no update", async (t) => {
  const { stateDir, files } = await rig(t);
  const add =
    (word) =>
    (text = "") =>
      text.includes(word) ? text : text + word;
  const writers = Array.from({ length: 6 }, async (_, writer) => {
    for (let i = 0; i < 10; i++)
      await new Folder(() => stateDir).update("d", add(`<${writer}${i}>`));
  });
  await Promise.all(writers);
  assert.deepEqual(
    files().map((file) => readFileSync(file, "utf8").length),
    [240],
  );
});

for (const [how, damage] of Object.entries({
  emptied: () => "",
  altered: (text) => text.replace('"spentUntil":1', '"spentUntil":0.1'),
  newer: (text) => text.replace('"format":1', '"format":2'),
})) {
  test(`a ledger that is ${how} sends nothing`, async (t) => {
    const r = await rig(t, truthful("m"));
    await runOnce(r);
    for (const file of r.files()) writeFileSync(file, damage(readFileSync(file, "utf8")));
    r.now += DAY;
    r.requests.length = 0;
    const client = await runOnce(r);
    assert.deepEqual(r.requests, []);
    assert.match([...client.problems.keys()].join(), /nothing is sent.*damaged/);
  });
}

test("a folder that cannot be made sends nothing", async (t) => {
  const r = await rig(t, truthful("m"));
  writeFileSync(r.stateDir, "a file is in the way");
  assert.equal(await r.client().flush(), false);
  assert.deepEqual(r.requests, []);
});

test("the state is private, and holds a raw value only until it is reported", async (t) => {
  const r = await rig(t, truthful("m"));
  const client = r.client();
  client.record("m", "secret");
  await client.tick();
  assert.match(r.stored(), /secret/);
  await client.flush();
  assert.doesNotMatch(r.stored(), /secret/);
  for (const path of [r.stateDir, ...r.files()]) assert.equal(statSync(path).mode & 0o77, 0);
});

test("opting out stops every client, deletes what is pending and keeps the ledger", async (t) => {
  const r = await rig(t, truthful("m"));
  const [client, other] = [r.client(), r.client()];
  r.replies.push([503]);
  await client.flush();
  r.now += DAY;
  client.record("m", "secret");
  r.requests.length = 0;
  assert.equal(await client.optOut(), true);
  other.record("m", "secret");
  await other.flush();
  assert.deepEqual([r.requests, await other.optedOut()], [[], true]);
  assert.doesNotMatch(r.stored(), /secret/);
  assert.deepEqual(
    (await client.history()).map((x) => [x.status, x.payload]),
    [["withdrawn", ""]],
  );
  r.now -= DAY;
  await client.optIn();
  await client.flush();
  assert.equal(r.uploads.length, 1, "that window was spent");
  r.now += 2 * DAY;
  await runOnce(r);
  assert.deepEqual(r.cells().slice(1), [[A]]);
});

test("one metric can be switched off, and owes nothing for that time", async (t) => {
  const r = await rig(t, truthful("m"), truthful("n"));
  await r.client().optOut("m");
  await runOnce(r);
  r.now += DAY;
  await r.client().optIn("m");
  await runOnce(r);
  assert.deepEqual(r.cells(), [[NULL], [A, NULL]]);
});

test("a disabled client, as under DO_NOT_TRACK, leaves no trace", async (t) => {
  const r = await rig(t, truthful("m"));
  await runOnce(r, { enabled: false, background: true });
  process.env.DO_NOT_TRACK = "1";
  t.after(() => delete process.env.DO_NOT_TRACK);
  await runOnce(r);
  assert.deepEqual(r.requests, []);
  assert.throws(r.files, /ENOENT/);
  await runOnce(r, { enabled: true });
  assert.equal(r.uploads.length, 1);
});
