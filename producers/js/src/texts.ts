/** The one spelling under which a value is counted. The empty string is the null value. */

import { InputError } from "./errors.js";

// Listed, because languages disagree on what else is white space.
const SPACE = " \t\n\v\f\r\xa0";

const ENCODER = new TextEncoder();

export const utf8 = (text: string): Uint8Array<ArrayBuffer> => ENCODER.encode(text);

export const hex = (bytes: Uint8Array): string =>
  Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");

export const unhex = (text: string): Uint8Array<ArrayBuffer> =>
  Uint8Array.from(text.match(/../g) ?? [], (pair) => parseInt(pair, 16));

/** A number as Python writes a float: 4.0, 1e-05, 1e+16. */
export function floatText(number: number): string {
  if (!isFinite(number)) return number > 0 ? "inf" : "-inf";
  const size = Math.abs(number);
  if (size && (size < 1e-4 || size >= 1e16)) {
    return number.toExponential().replace(/(e.)(\d)$/, "$10$2");
  }
  return Object.is(number, -0) ? "-0.0" : number % 1 ? `${number}` : `${number}.0`;
}

export function spelled(value: unknown): string {
  if (value === null || value === undefined || Number.isNaN(value)) return "";
  switch (typeof value) {
    case "string":
    case "boolean":
    case "bigint":
      return String(value);
    case "number":
      return Number.isInteger(value) ? String(BigInt(value)) : floatText(value);
  }
  throw new InputError("a value must be text, a number, a boolean or null");
}

export function trimmed(text: string): string {
  let [start, end] = [0, text.length];
  while (start < end && SPACE.includes(text[start])) start++;
  while (start < end && SPACE.includes(text[end - 1])) end--;
  return text.slice(start, end);
}

export const wellFormed = (text: string): string => text.replace(/\p{Surrogate}/gu, "\ufffd");

/** The value as trimmed NFC text. */
export const canonical = (value: unknown): string =>
  wellFormed(trimmed(spelled(value))).normalize();

/** JavaScript has no case folding, but its case mappings give the same, with two exceptions. */
function foldedLetter(letter: string): string {
  if (letter === "\u0131") return letter; // dotless i
  const upper = letter.toLowerCase().toUpperCase();
  return /\p{Script=Cherokee}/u.test(upper) ? upper : upper.toLowerCase();
}

/** Canonical text with Unicode's full case folding. */
export const folded = (text: string): string => canonical(Array.from(text, foldedLetter).join(""));
