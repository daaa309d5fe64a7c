/** Public hashes, on 64-bit words. They match every other client's: see docs/formats.md. */

const P1 = 0x9e3779b185ebca87n;
const P2 = 0xc2b2ae3d27d4eb4fn;
const P3 = 0x165667b19e3779f9n;
const P4 = 0x85ebca77c2b2ae63n;
const P5 = 0x27d4eb2f165667c5n;
const GOLDEN = 0x9e3779b97f4a7c15n;

export const wrap = (word: bigint): bigint => BigInt.asUintN(64, word);

const rotate = (word: bigint, by: bigint) => wrap(word << by) | (wrap(word) >> (64n - by));
const round = (sum: bigint, lane: bigint) => wrap(rotate(sum + lane * P2, 31n) * P1);
const stir = (word: bigint, by: bigint, factor = 1n) => wrap((word ^ (word >> by)) * factor);

/** XXH64 with seed 0. The libraries need WebAssembly, which a page's policy may forbid. */
export function xxh64(bytes: Uint8Array): bigint {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  let at = 0;
  const lane = () => view.getBigUint64((at += 8) - 8, true);

  let hash = P5;
  if (bytes.length >= 32) {
    let sums = [P1 + P2, P2, 0n, -P1];
    while (at + 32 <= bytes.length) sums = sums.map((sum) => round(sum, lane()));
    hash = [1n, 7n, 12n, 18n].reduce((total, by, i) => total + rotate(sums[i], by), 0n);
    for (const sum of sums) hash = (hash ^ round(0n, sum)) * P1 + P4;
  }
  hash += BigInt(bytes.length);
  while (at + 8 <= bytes.length) hash = rotate(hash ^ round(0n, lane()), 27n) * P1 + P4;
  if (at + 4 <= bytes.length) {
    hash = rotate(hash ^ (BigInt(view.getUint32(at, true)) * P1), 23n) * P2 + P3;
    at += 4;
  }
  for (const byte of bytes.subarray(at)) hash = rotate(hash ^ (BigInt(byte) * P5), 11n) * P1;
  return stir(stir(stir(wrap(hash), 33n, P2), 29n, P3), 32n);
}

/** SplitMix64's finalizer. */
const mix = (word: bigint) =>
  stir(stir(stir(wrap(word), 30n, 0xbf58476d1ce4e5b9n), 27n, 0x94d049bb133111ebn), 31n);

/** The word that stands for one of a seed's independent hash functions. */
export const salt = (seed: number, row: number): bigint =>
  mix(BigInt(row + 1) * GOLDEN + BigInt(seed));

export const bucket = (key: bigint, salted: bigint, count: number): bigint =>
  ((mix(key ^ salted) >> 32n) * BigInt(count)) >> 32n;
