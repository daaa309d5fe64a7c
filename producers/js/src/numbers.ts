/** Numbers as apps give them, and the public range that they are clamped to. */

import { InputError } from "./errors.js";
import { demand, type Fields, number } from "./fields.js";
import { SCALE } from "./noise.js";

const DECIMAL = /^[+-]?(inf|(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?)$/;

/** NaN stands for null and blanks. */
export function numberIn(value: unknown): number {
  if (value === null || value === undefined) return NaN;
  if (typeof value === "string") {
    if (!value.trim()) return NaN;
    if (DECIMAL.test(value.trim())) return Number(value.replace("inf", "Infinity"));
  } else if (["number", "bigint", "boolean"].includes(typeof value)) {
    return Number(value);
  }
  throw new InputError("the value is not a number");
}

export function readRange(fields: Fields): [number, number] {
  const [low, high] = fields.list("range", 2, 2, number(-1e30, 1e30));
  const room = 1e-9 * Math.max(Math.abs(low), Math.abs(high)) + 1e-100;
  demand(high - low > room, "its range has no room between its ends");
  return [low, high];
}

export const clamp = (value: number, low: number, high: number): number =>
  value > low ? Math.min(value, high) : low;

/** The threshold for rounding to `upper` and not `lower`, without bias. NaN gives 0. */
export const chanceOfUpper = (value: number, lower: number, upper: number): number =>
  Math.floor(clamp((value - lower) / (upper - lower), 0, 1) * SCALE);
