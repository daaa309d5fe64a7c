/** Randomizes items. The order in which coins are drawn is fixed by the test vectors. */

import { quoted, UnsupportedError } from "./errors.js";
import { demand, type Fields, flag, integer, list, object, type Read, text } from "./fields.js";
import { bucket, salt } from "./hashing.js";
import { type Noise, SCALE } from "./noise.js";
import { differenceSet, isPrime } from "./singer.js";

export const MOST_COUNTERS = 2 ** 24;
export const MOST_ROWS = 2 ** 16;
const HALF = SCALE / 2;

/** A cell, or a row and its bits. */
export type Draw = [index: number, bits?: Uint8Array];

export interface Section {
  /** What one report really spends, worked out from the integer thresholds. */
  epsilon: number;
  /** Cells, or rows of bits. */
  indices: number;
  /** Bits in a row; absent if a report is a cell. */
  width?: number;
}

interface Randomizer extends Section {
  /** Items are below this. Infinity means any 64-bit key. */
  capacity: number;
  draw(item: bigint, noise: Noise): Draw;
}

export interface Oracle extends Randomizer {
  name: string;
}

const readKeep = (fields: Fields) => fields.integer("keep", 1, SCALE - 1);
const readFlip = (fields: Fields, name = "flip") => fields.integer(name, 1, HALF - 1);

const keepEpsilon = (keep: number, favoured: number, cells: number) =>
  Math.log1p((keep * cells) / ((SCALE - keep) * favoured));
const flipEpsilon = (flip: number) => Math.log((SCALE - flip) / flip);

function packed(width: number, ones: Iterable<number>): Uint8Array {
  const bits = new Uint8Array(Math.ceil(width / 8));
  for (const place of ones) bits[place >> 3] |= 1 << (place & 7);
  return bits;
}

function itselfOrAny(item: bigint, keep: number, items: number, noise: Noise): number {
  const [kept, any] = [noise.coin(keep), noise.below(items)];
  return kept ? Number(item) : any;
}

/** With chance `keep`, one of the item's `marks` favoured cells; else any cell. */
function favouring(
  keep: number,
  capacity: number,
  cells: number,
  marks: number,
  favoured: (item: number, mark: number) => number,
): Randomizer {
  return {
    epsilon: keepEpsilon(keep, marks, cells),
    indices: cells,
    capacity,
    draw(item, noise) {
      const [cell, any] = [favoured(Number(item), noise.below(marks)), noise.below(cells)];
      return [noise.coin(keep) ? cell : any];
    },
  };
}

function grr(fields: Fields): Randomizer {
  const [items, keep] = [fields.integer("items", 1, MOST_COUNTERS), readKeep(fields)];
  return {
    epsilon: keepEpsilon(keep, 1, items),
    indices: items,
    capacity: items,
    draw: (item, noise) => [itselfOrAny(item, keep, items, noise)],
  };
}

function projective(fields: Fields): Randomizer {
  const prime = fields.integer("prime", 2, 257);
  const polynomial = fields.list("polynomial", 3, 24, integer(0, 256));
  const blocks = fields.integer("blocks", 1, MOST_COUNTERS);
  const points = polynomial.reduce((sum) => sum * prime + 1, 0);
  const cells = blocks * points;
  demand(
    isPrime(prime) && cells <= MOST_COUNTERS,
    "its geometry is too large, or its order is not a prime",
  );
  const plane = differenceSet(prime, polynomial, points);
  const favoured = (item: number, mark: number) =>
    (item % blocks) * points + ((Math.floor(item / blocks) + plane[mark]) % points);
  return favouring(readKeep(fields), cells, cells, plane.length, favoured);
}

function rulers(fields: Fields): Randomizer {
  const items = fields.integer("items", 3, 2 ** 15);
  const all = fields.list("rulers", 1, 256, list(2, 12, integer(0, items - 1)));
  const [marks, offsets] = [all[0].length, all.flat()];
  demand(
    all.every((ruler) => ruler.length === marks && new Set(ruler).size === marks),
    "its rulers must be equally long, with distinct offsets",
  );
  const favoured = (item: number, mark: number) =>
    Math.floor(mark / marks) * items + ((item + offsets[mark]) % items);
  return favouring(readKeep(fields), items, all.length * items, offsets.length, favoured);
}

function subset(fields: Fields): Randomizer {
  const items = fields.integer("items", 2, 2 ** 16);
  const [size, keep] = [fields.integer("size", 1, items - 1), readKeep(fields)];
  return {
    epsilon: keepEpsilon(keep, size, items),
    indices: 1,
    width: items,
    capacity: items,
    draw(item, noise) {
      const first = itselfOrAny(item, keep, items, noise);
      const members = new Set([first]);
      const skippingFirst = (other: number) => (other < first ? other : other + 1);
      // Floyd's method
      for (let last = items - size; last < items - 1; last++) {
        const other = skippingFirst(noise.below(last + 1));
        members.add(members.has(other) ? skippingFirst(last) : other);
      }
      return [0, packed(items, members)];
    },
  };
}

function hadamard(fields: Fields): Randomizer {
  const [items, flip] = [fields.integer("items", 1, MOST_COUNTERS), readFlip(fields)];
  demand(!(items & (items - 1)), "items must be a power of two");
  return {
    epsilon: flipEpsilon(flip),
    indices: 2 * items,
    capacity: items,
    draw(item, noise) {
      const column = noise.word() & (items - 1);
      let negative = Number(noise.coin(flip));
      for (let shared = column & Number(item); shared; shared &= shared - 1) negative ^= 1;
      return [2 * column + negative];
    },
  };
}

function ternary(fields: Fields): Randomizer {
  const keys = fields.integer("keys", 8, 2 ** 15);
  const [stray, flip] = [readFlip(fields, "stray"), readFlip(fields)];
  demand(keys % 8 === 0, "keys must be a multiple of 8");
  return {
    epsilon: Math.max(Math.log((SCALE - flip) / HALF) + flipEpsilon(stray), flipEpsilon(flip)),
    indices: 1,
    width: 2 * keys,
    capacity: 2 * keys,
    draw(item, noise) {
      const own = packed(keys, [Number(item >> 1n)]);
      const [shown, random] = [noise.bits(own, stray, HALF), noise.bytes(own.length)];
      const positive = Boolean(item & 1n) !== noise.coin(flip);
      const signs = random.map((byte, i) => (positive ? byte | own[i] : byte & ~own[i]));
      const minuses = shown.map((byte, i) => byte & ~signs[i]);
      return [0, Uint8Array.from([...minuses, ...shown.map((byte, i) => byte & signs[i])])];
    },
  };
}

const LISTED = { grr, projective, rulers, subset, hadamard };

function hashed(fields: Fields): Randomizer {
  const inner = fields.get("inner", oneOf(LISTED));
  const rows = fields.integer("rows", 1, MOST_ROWS);
  const seed = fields.integer("seed", 0, Number.MAX_SAFE_INTEGER);
  fields.get("trimmed", flag);
  demand(inner.capacity > 1, "it hashes into one bucket");
  return {
    ...inner,
    indices: rows * inner.indices,
    capacity: Infinity,
    draw(key, noise) {
      const row = noise.below(rows);
      const [index, bits] = inner.draw(bucket(key, salt(seed, row), inner.capacity), noise);
      return [row * inner.indices + index, bits];
    },
  };
}

const oneOf = (known: Record<string, (fields: Fields) => Randomizer>): Read<Oracle> =>
  object((fields) => {
    const name = fields.get("oracle", text);
    if (!Object.hasOwn(known, name)) {
      throw new UnsupportedError(`this client cannot run the oracle ${quoted(name)}`);
    }
    return { ...known[name](fields), name };
  });

export const anyOracle = oneOf({ ...LISTED, hashed });
export const signedOracle = oneOf({ grr, projective, rulers, hashed, ternary });
