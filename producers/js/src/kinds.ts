/** A kind turns a value into an item, and has its section randomize that. */

import { InputError, UnsupportedError } from "./errors.js";
import { demand, type Fields, flag, integer, isObject, list, object, text } from "./fields.js";
import { salt, wrap, xxh64 } from "./hashing.js";
import { readLevels } from "./levels.js";
import type { Noise } from "./noise.js";
import { chanceOfUpper, clamp, numberIn, readRange } from "./numbers.js";
import { anyOracle, type Draw, type Section, signedOracle } from "./oracles.js";
import { canonical, folded, utf8 } from "./texts.js";

const MOST_VALUES = 2_000_000;
const [END, CUT] = [245, 246]; // UTF-8 has no byte above 244
const ON_THE_EDGE = 1e-9; // of a step: float error must not move a number that sits on an edge

export interface Kind {
  section: Section;
  /** The epsilon of one report, if that is not its section's. */
  spent?: number;
  /** Whether a device's values in a window are pooled, and not one of them chosen. */
  holdsSets?: boolean;
  /** Whether the value should not take the device's one report while it has any other. */
  passedOver?(value: unknown): boolean;
  /** Throws InputError for a value of the wrong shape. */
  draw(value: unknown, noise: Noise): Draw;
}

/** Items 0 to d - 1 are the values, d is any other, and d + 1 is null; or else a 64-bit key. */
function readDomain(fields: Fields) {
  const values = fields.optional("values", list(1, MOST_VALUES, text));
  if (!values) return { size: Infinity, item: (value: unknown) => xxh64(utf8(canonical(value))) };
  const places = new Map(values.map((value, place) => [value, place])).set("", values.length + 1);
  return {
    size: values.length + 2,
    item: (value: unknown) => BigInt(places.get(canonical(value)) ?? values.length),
  };
}

function histogram(fields: Fields): Kind {
  const [oracle] = fields.list("sections", 1, 1, anyOracle);
  const domain = readDomain(fields);
  demand(oracle.capacity >= domain.size, "its oracle does not cover its values");
  return { section: oracle, draw: (value, noise) => oracle.draw(domain.item(value), noise) };
}

type Pair = [key: unknown, number: unknown];

const isPair = (row: unknown): row is Pair =>
  Array.isArray(row) && row.length === 2 && !Array.isArray(row[0]);

export function pairsOf(value: unknown): Pair[] {
  if (isPair(value)) return [value];
  const isRecord =
    isObject(value) && (Object.getPrototypeOf(value) ?? Object.prototype) === Object.prototype;
  const rows = value instanceof Map ? [...value] : isRecord ? Object.entries(value) : value;
  if (Array.isArray(rows) && rows.every(isPair)) return rows;
  if (!Array.isArray(rows) && !canonical(rows)) return [];
  throw new InputError("the value must be a [key, number] pair, several of them or null");
}

function keyValue(fields: Fields): Kind {
  const [oracle] = fields.list("sections", 1, 1, signedOracle);
  const [domain, range] = [readDomain(fields), readRange(fields)];
  const maxItems = fields.integer("max_items", 1, 256);
  const firstDummy = domain.item(null);
  demand(oracle.capacity >= 2 * (domain.size - 1 + maxItems), "its oracle does not cover its keys");
  return {
    section: oracle,
    // Sampling from a padded set amplifies privacy, but only under plain GRR.
    spent: oracle.name === "grr" ? Math.log1p(Math.expm1(oracle.epsilon) / maxItems) : undefined,
    holdsSets: maxItems > 1,
    draw(value, noise) {
      const held = new Map<bigint, number>();
      for (const pair of pairsOf(value)) {
        const [key, number] = [domain.item(pair[0]), numberIn(pair[1])];
        if (key !== firstDummy && !isNaN(number) && !held.has(key)) held.set(key, number);
      }
      const members = [...held].sort(([a], [b]) => (a < b ? -1 : 1));
      const place = noise.below(Math.max(members.length, maxItems));
      const [key, number] = members[place] ?? [firstDummy + BigInt(place), 0];
      const positive = noise.coin(chanceOfUpper(number, ...range));
      return oracle.draw(wrap(2n * key + BigInt(positive)), noise);
    },
  };
}

const hierarchy = object((fields) => {
  const levels = readLevels(fields);
  const nodes = fields.list("nodes", levels.count, levels.count, integer(2, 2 ** 16));
  const isSound = (count: number, level: number) => {
    const oracle = levels.oracles.at(level);
    const covered = oracle && ["grr", "projective", "rulers"].includes(oracle.name);
    return covered && oracle.capacity > count && count % (nodes[level - 1] ?? 1) === 0;
  };
  demand(nodes.every(isSound), "its levels do not form a tree that its oracles cover");
  return { ...levels, nodes };
});

function numeric(fields: Fields): Kind {
  const [tree] = fields.list("sections", 1, 1, hierarchy);
  const [[low, high], scale] = [readRange(fields), fields.get("scale", text)];
  if (scale !== "linear" && scale !== "log") {
    throw new UnsupportedError("its scale needs a newer client");
  }
  demand(scale === "linear" || low > 0, "a log scale must start above 0");
  const leaves = tree.nodes[tree.count - 1];
  demand(
    leaves % (2 * fields.integer("bins", 1, 1024)) === 0,
    "its leaves do not divide into its bins",
  );
  const [scaled, unscaled] = scale === "log" ? [Math.log, Math.exp] : [Number, Number];
  const [steps, start, span] = [leaves / 2, scaled(low), scaled(high) - scaled(low)];
  const edge = (step: number) =>
    step === 0 ? low : step === steps ? high : unscaled(step * (span / steps) + start);
  return {
    section: tree,
    draw(value, noise) {
      const number = numberIn(value);
      const position = (scaled(clamp(number, low, high)) - start) * (steps / span);
      const step = Math.min(Math.floor(position + ON_THE_EDGE), steps - 1);
      const leaf = 2 * step + Number(noise.coin(chanceOfUpper(number, edge(step), edge(step + 1))));
      const nodeAt = (level: number) => {
        const nodes = tree.nodes[level];
        return BigInt(isNaN(number) ? nodes : Math.floor((leaf * nodes) / leaves));
      };
      return tree.draw(nodeAt, noise);
    },
  };
}

/** UTF-8 bytes, then CUT if the text was too long. END follows, and is left out here. */
function symbolsOf(word: string, limit: number): number[] {
  const bytes = utf8(word);
  // What is already shown as truncated reads back as the same item.
  if (bytes.length === limit && word.endsWith("…")) return [...bytes.subarray(0, -3), CUT];
  if (bytes.length <= limit) return [...bytes];
  while (bytes[limit] >> 6 === 2) limit--; // back to a character's first byte
  return [...bytes.subarray(0, limit), CUT];
}

function heavyHitters(fields: Fields): Kind {
  const [levels] = fields.list("sections", 1, 1, object(readLevels));
  const [maxBytes, casefold] = [fields.integer("max_bytes", 4, 128), fields.get("casefold", flag)];
  const excluded = new Set(fields.optional("exclude", list(0, 2 * MOST_VALUES, text)));
  fields.integer("typical_bytes", 1, 128);
  demand(
    levels.count === maxBytes && levels.oracles.map((oracle) => oracle.name).join() === "hashed",
    "its levels do not match max_bytes",
  );
  const multipliers = Array.from({ length: maxBytes + 1 }, (_, i) => salt(0, i));
  const wordOf = (value: unknown) => (casefold ? folded(canonical(value)) : canonical(value));
  return {
    section: levels,
    passedOver: (value) => excluded.size > 0 && excluded.has(wordOf(value)),
    draw(value, noise) {
      const word = wordOf(value);
      const symbols = excluded.has(word) ? [] : symbolsOf(word, maxBytes);
      const prefixAt = (level: number) => {
        let key = 0n;
        for (let i = 0; i < level + 2; i++) key += BigInt(symbols[i] ?? END) * multipliers[i];
        return wrap(key);
      };
      return levels.draw(prefixAt, noise);
    },
  };
}

/** Each kind, and the mechanisms whose oracles this client has. */
export const KINDS = new Map<string, [read: (fields: Fields) => Kind, mechanisms: string[]]>([
  ["histogram", [histogram, ["auto", "hcms", "hr1", "grr", "olh", "ss"]]],
  ["heavy_hitters", [heavyHitters, ["auto"]]],
  ["key_value", [keyValue, ["auto", "pckv-grr", "pckv-ue"]]],
  ["numeric", [numeric, ["auto", "one-bit"]]],
]);
