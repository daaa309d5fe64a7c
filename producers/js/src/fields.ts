/** Reads JSON that a server sent, and trusts none of it. */

import { quoted, RefusedError, UnsupportedError } from "./errors.js";

export type Read<T> = (given: unknown, name: string) => T;

export function demand(holds: unknown, otherwise: string): asserts holds {
  if (!holds) throw new RefusedError(otherwise);
}

export const isObject = (given: unknown): given is Record<string, unknown> =>
  typeof given === "object" && given !== null && !Array.isArray(given);

/** Undefined if the text is not JSON. */
export function fromJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export const number =
  (low: number, high: number, whole = false): Read<number> =>
  (given, name) => {
    demand(
      typeof given === "number" && given >= low && given <= high && !(whole && given % 1),
      `${name} must be a ${whole ? "whole " : ""}number from ${low} to ${high}`,
    );
    return given;
  };

export const integer = (low: number, high: number): Read<number> => number(low, high, true);

export const text: Read<string> = (given, name) => {
  demand(typeof given === "string", `${name} must be text`);
  return given;
};

export const flag: Read<boolean> = (given, name) => {
  demand(typeof given === "boolean", `${name} must be true or false`);
  return given;
};

export const list =
  <T>(fewest: number, most: number, each: Read<T>): Read<T[]> =>
  (given, name) => {
    demand(
      Array.isArray(given) && given.length >= fewest && given.length <= most,
      `${name} must list from ${fewest} to ${most} entries`,
    );
    return given.map((entry) => each(entry, name));
  };

/** A field that nothing reads may change what a report means, so it stops the metric. */
export const object =
  <T>(read: (fields: Fields) => T): Read<T> =>
  (given, name) => {
    demand(isObject(given), `${name} must be an object`);
    const fields = new Fields(given);
    const result = read(fields);
    for (const unknown of fields.unread) {
      throw new UnsupportedError(`its field ${quoted(unknown)} needs a newer client`);
    }
    return result;
  };

export class Fields {
  readonly unread: Set<string>;

  constructor(private readonly content: Record<string, unknown>) {
    this.unread = new Set(Object.keys(content));
  }

  get<T>(name: string, read: Read<T>): T {
    this.unread.delete(name);
    return read(this.content[name], name);
  }

  optional<T>(name: string, read: Read<T>): T | undefined {
    return this.unread.has(name) ? this.get(name, read) : undefined;
  }

  integer(name: string, low: number, high: number): number {
    return this.get(name, integer(low, high));
  }

  list<T>(name: string, fewest: number, most: number, each: Read<T>): T[] {
    return this.get(name, list(fewest, most, each));
  }
}
