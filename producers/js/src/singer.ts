/** Singer difference sets: every hyperplane of a projective space is a shift of one such set. */

import { demand } from "./fields.js";

export function isPrime(number: number): boolean {
  for (let factor = 2; factor < number; factor++) if (number % factor === 0) return false;
  return true;
}

/** Where the shift register, started from (0, ..., 0, 1), gives zero in its first cycle. */
export function differenceSet(prime: number, polynomial: number[], points: number): number[] {
  const length = polynomial.length;
  const taps = [...polynomial.keys()].filter((i) => polynomial[i]);
  const outputs = new Uint16Array(points + length);
  outputs[length - 1] = 1;
  const zeros = [...Array(length - 1).keys()];
  let [cycle, run] = [0, 0];
  for (let step = 1; step <= points && !cycle; step++) {
    const newest = step + length - 1;
    let sum = 0;
    for (const tap of taps) sum += polynomial[tap] * outputs[step - 1 + tap];
    if ((outputs[newest] = sum % prime)) {
      if (run === length - 1) cycle = step; // back at a multiple of the start
      run = 0;
    } else {
      run++;
      if (newest < points) zeros.push(newest);
    }
  }
  demand(cycle === points, "its polynomial does not generate a Singer cycle");
  return zeros;
}
