/** Splits devices among levels, each answering one level's question at the full epsilon. */

import { demand, type Fields, integer, text } from "./fields.js";
import type { Noise } from "./noise.js";
import { anyOracle, type Draw, type Oracle, type Section } from "./oracles.js";

export interface Levels extends Section {
  count: number;
  oracles: Oracle[];
  /** The level is drawn without regard to the value. */
  draw(itemAt: (level: number) => bigint, noise: Noise): Draw;
}

export function readLevels(fields: Fields): Levels {
  demand(fields.get("oracle", text) === "levels", "its section must be levels");
  const weights = fields.list("weights", 1, 512, integer(1, 1024));
  const oracles = fields.list("oracles", 1, weights.length, anyOracle);
  demand(!oracles.some((oracle) => oracle.width), "each level's report must be a cell");
  const at = (level: number) => oracles[Math.min(level, oracles.length - 1)];
  const starts = [0];
  weights.forEach((_, level) => starts.push(starts[level] + at(level).indices));
  const tickets = weights.flatMap((weight, level) => Array<number>(weight).fill(level));
  return {
    epsilon: Math.max(...oracles.map((oracle) => oracle.epsilon)),
    indices: starts[weights.length],
    count: weights.length,
    oracles,
    draw(itemAt, noise) {
      const level = tickets[noise.below(tickets.length)];
      return [starts[level] + at(level).draw(itemAt(level), noise)[0]];
    },
  };
}
