#!/usr/bin/env node
/** The encoder for `hubbub audit --encoder`: a request on standard input, reports on the output. */

import { text } from "node:stream/consumers";
import { InputError, messageOf, UnsupportedError } from "../errors.js";
import { fromJson, isObject } from "../fields.js";
import { parseManifest } from "../manifest.js";
import { Noise } from "../noise.js";
import { kept, reportOf } from "../sample.js";

const UNSUPPORTED = 3;

async function encode(request: unknown): Promise<void> {
  if (!isObject(request) || !Array.isArray(request.values) || !Number.isInteger(request.repeats)) {
    throw new InputError('standard input must be {"manifest": ..., "values": [...], "repeats": N}');
  }
  const [manifest, noise] = [await parseManifest(request.manifest), new Noise()];
  for (const value of request.values) {
    const sample = [kept(value, () => {})];
    const report = () => reportOf(manifest, sample, {}, noise);
    process.stdout.write(Buffer.concat(Array.from({ length: request.repeats as number }, report)));
  }
}

try {
  await encode(fromJson(await text(process.stdin)));
} catch (error) {
  console.error(`hubbub-encode: ${messageOf(error)}`);
  process.exitCode = error instanceof UnsupportedError ? UNSUPPORTED : 1;
}
