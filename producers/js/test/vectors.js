import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

export function vectors(name) {
  const file = new URL(`../../../tests/vectors/v1/${name}.json`, import.meta.url);
  const content = JSON.parse(readFileSync(file, "utf8"));
  assert.equal(content.version, 1);
  assert.ok(content.vectors.length);
  return content.vectors;
}
