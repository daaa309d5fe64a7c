/** Private coins. A probability is an integer threshold out of 2**32, never a float. */

export const SCALE = 2 ** 32;

const POOL_WORDS = 1024;

export class Noise {
  #pool = new Uint32Array(POOL_WORDS);
  #used = POOL_WORDS;

  bytes(count: number): Uint8Array {
    return crypto.getRandomValues(new Uint8Array(count));
  }

  /** Drawn in batches, since a call of Web Crypto costs more than the rest of `record`. */
  word(): number {
    if (this.#used === POOL_WORDS) {
      crypto.getRandomValues(this.#pool);
      this.#used = 0;
    }
    return this.#pool[this.#used++];
  }

  /** In [0, 1), with 53 random bits. */
  fraction(): number {
    return (this.word() + (this.word() >>> 11) / 2 ** 21) / SCALE;
  }

  coin(threshold: number): boolean {
    return this.word() < threshold;
  }

  /** Exactly uniform in [0, bound), by Lemire's multiply-and-reject. */
  below(bound: number): number {
    for (;;) {
      const word = this.word();
      const low = Math.imul(word, bound) >>> 0;
      // The product may be inexact, but by far less than 2**32.
      if (low >= SCALE % bound) return Math.round((word * bound - low) / SCALE);
    }
  }

  /**
   * Redraws packed bits: each is 1 with chance `ifSet` where it was 1, else `ifClear`.
   * A random number is compared with the threshold a binary digit at a time, lowest first.
   */
  bits(truth: Uint8Array, ifClear: number, ifSet: number): Uint8Array {
    const either = ifClear | ifSet;
    const drawn = new Uint8Array(truth.length);
    for (let digit = 31 - Math.clz32(either & -either); digit < 32; digit++) {
      this.bytes(truth.length).forEach((plane, i) => {
        const ones =
          (-((ifSet >>> digit) & 1) & truth[i]) | (-((ifClear >>> digit) & 1) & ~truth[i]);
        drawn[i] = (drawn[i] & plane) | (ones & (drawn[i] | plane));
      });
    }
    return drawn;
  }
}
