/** Reports and uploads as bytes. See docs/formats.md. */

import type { Draw } from "./oracles.js";
import { unhex, utf8 } from "./texts.js";

export const ID_BYTES = 16;
const VERSION = 1;

export interface Entry {
  fingerprint: string;
  /** Its start, in Unix seconds. */
  window: number;
  report: Uint8Array;
}

function littleEndian(number: number, count: number): number[] {
  const bytes = [];
  for (; bytes.length < count; number = Math.floor(number / 256)) bytes.push(number & 255);
  return bytes;
}

export const reportBytes = (group: number | undefined, [index, bits]: Draw): Uint8Array =>
  new Uint8Array([
    ...(group === undefined ? [] : littleEndian(group, 2)),
    ...littleEndian(index, bits ? 2 : 4),
    ...(bits ?? []),
  ]);

export const uploadBytes = (id: Uint8Array, entries: Entry[]): Uint8Array<ArrayBuffer> =>
  Uint8Array.from([
    ...utf8("HBU"),
    VERSION,
    ...id,
    ...littleEndian(entries.length, 2),
    ...entries.flatMap(({ fingerprint, window, report }) => [
      ...unhex(fingerprint),
      ...littleEndian(window, 8),
      ...littleEndian(report.length, 4),
      ...report,
    ]),
  ]);
