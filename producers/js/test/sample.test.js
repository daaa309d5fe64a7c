import assert from "node:assert/strict";
import { test } from "node:test";
import { parseManifest } from "../dist/manifest.js";
import { Noise } from "../dist/noise.js";
import { Recorder } from "../dist/recorder.js";
import { kept, thinned } from "../dist/sample.js";
import { signed } from "./rig.js";

async function sampleOf(template, values) {
  const manifest = await parseManifest(await signed("m", template));
  const recorder = new Recorder(new Noise());
  for (const value of values) recorder.add("m", manifest, 0, kept(value, assert.fail));
  return thinned(recorder.take().get("m"), manifest).map(([, , value]) => value);
}

test("an excluded word does not take the place of another", async () => {
  const common = Array(5000).fill("The");
  assert.deepEqual(await sampleOf("words_folded", [...common, "rare", ...common]), ["rare"]);
});

test("with max_items, a window's keys are pooled, however rare", async () => {
  const events = [...Array(9000).fill(["often", 1]), { once: 2 }, new Map([["map", 3]])];
  const pairs = (await sampleOf("pairs_open", events)).flat().sort();
  assert.deepEqual(pairs, [
    ["map", 3],
    ["often", 1],
    ["once", 2],
  ]);
});

test("without max_items, one event is chosen", async () => {
  assert.equal(
    (
      await sampleOf("pairs", [
        ["a", 1],
        ["b", 2],
      ])
    ).length,
    1,
  );
});

test("a value is copied when it is recorded", () => {
  const pair = ["a", 1];
  const copy = kept(pair, assert.fail);
  pair[1] = 2;
  assert.deepEqual(copy, [["a", 1]]);
});
