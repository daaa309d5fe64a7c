/** A manifest's name: a digest of its JSON as Python writes it. See docs/formats.md. */

import { isObject } from "./fields.js";
import { floatText, hex, utf8 } from "./texts.js";

// Parsed JSON does not tell 4 from 4.0, so these are known by name.
const FLOATS = ["epsilon", "range"];

function written(content: unknown, isFloat = false): string {
  if (Array.isArray(content)) return `[${content.map((entry) => written(entry, isFloat)).join()}]`;
  if (isObject(content)) {
    const names = Object.keys(content).sort();
    const pair = (name: string) =>
      `${written(name)}:${written(content[name], FLOATS.includes(name))}`;
    return `{${names.map(pair).join()}}`;
  }
  return isFloat && typeof content === "number" ? floatText(content) : JSON.stringify(content);
}

export async function fingerprintOf(manifest: Record<string, unknown>): Promise<string> {
  const fields = { ...manifest };
  delete fields.fingerprint;
  const ascii = written(fields).replace(
    /[^ -~]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
  return hex(new Uint8Array(await crypto.subtle.digest("SHA-256", utf8(ascii)), 0, 8));
}
