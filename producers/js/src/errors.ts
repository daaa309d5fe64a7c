export class HubbubError extends Error {
  override name = "HubbubError";
}

/** A manifest is malformed, dishonest or over a ceiling. */
export class RefusedError extends HubbubError {
  override name = "RefusedError";
}

/** A manifest may be sound, but this client cannot run it. */
export class UnsupportedError extends HubbubError {
  override name = "UnsupportedError";
}

/** The service cannot be reached for now. */
export class UnavailableError extends HubbubError {
  override name = "UnavailableError";
}

/** The app gave a value or an option that makes no sense. */
export class InputError extends HubbubError {
  override name = "InputError";
}

export const messageOf = (error: unknown): string =>
  error instanceof Error ? error.message : String(error);

/** Somebody else's text, made safe for a message. */
export const quoted = (text: unknown): string => JSON.stringify(String(text).slice(0, 64));
