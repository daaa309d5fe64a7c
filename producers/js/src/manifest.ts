/** One version of a metric, resolved to integers. The client runs it and chooses nothing. */

import { quoted, UnsupportedError } from "./errors.js";
import { demand, type Fields, number, object, text } from "./fields.js";
import { fingerprintOf } from "./fingerprint.js";
import { type Kind, KINDS } from "./kinds.js";
import { countGroups, groupOf, type Labels, readChoices } from "./labels.js";
import type { Noise } from "./noise.js";
import { MOST_COUNTERS, MOST_ROWS } from "./oracles.js";
import { reportBytes } from "./wire.js";

export const DAY = 86_400;
export const NAME = /^[A-Za-z][A-Za-z0-9_.-]{0,63}$/;
const FORMAT = 1;
const LONGEST = 36_500 * DAY;

export interface Manifest extends Pick<Kind, "holdsSets" | "passedOver"> {
  name: string;
  kind: string;
  fingerprint: string;
  epsilon: number;
  window: number;
  grace: number;
  /** The epsilon of one report, from the thresholds. */
  spent: number;
  /** One randomized report. Throws InputError for a value of the wrong shape. */
  encode(value: unknown, labels: Labels, noise: Noise): Uint8Array;
}

export function checkFormat(format: unknown): void {
  demand(Number.isInteger(format) && (format as number) > 0, "this is not a manifest");
  if (format !== FORMAT) throw new UnsupportedError("its format needs a newer client");
}

function readKind(fields: Fields): Kind & { kind: string } {
  const [kind, mechanism] = [fields.get("kind", text), fields.get("mechanism", text)];
  const [read, mechanisms] = KINDS.get(kind) ?? [];
  if (!read || !mechanisms) {
    throw new UnsupportedError(`this client cannot run the kind ${quoted(kind)}`);
  }
  if (!mechanisms.includes(mechanism)) {
    throw new UnsupportedError(
      `this client cannot run the mechanism ${quoted(mechanism)}; ` +
        `for ${kind} it has ${mechanisms.join(", ")}`,
    );
  }
  return { ...read(fields), kind };
}

const readManifest = object((fields): Manifest => {
  fields.get("format", checkFormat);
  const kind = readKind(fields);
  const { indices, width = 0 } = kind.section;
  const { spent = kind.section.epsilon } = kind;
  const [name, epsilon] = [fields.get("name", text), fields.get("epsilon", number(0.01, 20))];
  const choices = fields.optional("by", readChoices) ?? [];
  demand(NAME.test(name), "its name is not a metric's");
  demand(
    indices * (width + 1) <= MOST_COUNTERS && (!width || indices <= MOST_ROWS),
    `it needs over ${MOST_COUNTERS} counters`,
  );
  demand(spent <= epsilon, `its thresholds spend epsilon ${spent.toPrecision(6)}, not ${epsilon}`);
  return {
    ...kind,
    name,
    epsilon,
    spent,
    fingerprint: fields.get("fingerprint", text),
    window: fields.integer("window", 1, LONGEST),
    grace: fields.integer("grace", 1, LONGEST),
    encode: (value, labels, noise) =>
      reportBytes(
        countGroups(choices) > 1 ? groupOf(choices, labels) : undefined,
        kind.draw(value, noise),
      ),
  };
});

/** Throws RefusedError or UnsupportedError. */
export async function parseManifest(content: unknown): Promise<Manifest> {
  const manifest = readManifest(content, "a manifest");
  const fingerprint = await fingerprintOf(content as Record<string, unknown>);
  demand(manifest.fingerprint === fingerprint, "it does not match its fingerprint");
  return manifest;
}

export const windowOf = ({ window }: Manifest, moment: number): number =>
  Math.floor(moment / window) * window;
