import assert from "node:assert/strict";
import { test } from "node:test";
import { RefusedError, UnsupportedError } from "../dist/errors.js";
import { bucket, salt, xxh64 } from "../dist/hashing.js";
import { parseManifest } from "../dist/manifest.js";
import { Noise } from "../dist/noise.js";
import { canonical, folded, hex, unhex, utf8 } from "../dist/texts.js";
import { uploadBytes } from "../dist/wire.js";
import { vectors } from "./vectors.js";

class GivenCoins extends Noise {
  constructor(coins) {
    super();
    this.left = [...unhex(coins)];
  }

  bytes(count) {
    assert.ok(count <= this.left.length);
    return Uint8Array.from(this.left.splice(0, count));
  }

  word() {
    return Buffer.from(this.bytes(4)).readUInt32LE();
  }
}

const word = (digits) => BigInt(`0x${digits}`);

test("texts", () => {
  for (const vector of vectors("texts")) {
    assert.equal(canonical(vector.value), vector.canonical);
    assert.equal(folded(vector.canonical), vector.folded);
    assert.equal(xxh64(utf8(vector.canonical)), word(vector.key));
  }
});

test("hashes", () => {
  for (const vector of vectors("hashes")) {
    assert.equal(salt(word(vector.seed), vector.row), word(vector.salt));
    assert.equal(bucket(word(vector.key), word(vector.salt), vector.count), BigInt(vector.bucket));
  }
});

test("uploads", () => {
  for (const { id, entries, bytes } of vectors("uploads")) {
    const given = entries.map((entry) => ({ ...entry, report: unhex(entry.report) }));
    assert.equal(hex(uploadBytes(unhex(id), given)), bytes);
  }
});

for (const vector of vectors("reports")) {
  test(`given coins make these bytes: ${vector.manifest.name}`, async () => {
    const manifest = await parseManifest(vector.manifest);
    assert.ok(Math.abs(manifest.spent / vector.spent - 1) < 1e-12);
    for (const { value, labels = {}, coins, report } of vector.reports) {
      const noise = new GivenCoins(coins);
      assert.equal(hex(manifest.encode(value, labels, noise)), report, JSON.stringify(value));
      assert.deepEqual(noise.left, []);
    }
  });
}

for (const { why, manifest } of vectors("refused")) {
  test(`refused because ${why}`, () =>
    assert.rejects(parseManifest(manifest), (error) => {
      assert.ok(error instanceof (/newer|unknown/.test(why) ? UnsupportedError : RefusedError));
      assert.equal(error.message.includes("fingerprint"), why.includes("fingerprint"));
      return true;
    }));
}
