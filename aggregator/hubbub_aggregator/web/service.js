// Asks the service that served the page, under whatever path prefix that was.

import { queryString } from "./address.js";

const PATIENCE_MS = 60_000;

export class Problem extends Error {
  /** `status` is 0 if there was no reply. */
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  /** Whether asking again unchanged may work. After a 401 it would only prompt again. */
  get passing() {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

async function refusal(response) {
  const { status } = response;
  if (status === 401) {
    return new Problem(status, "Sign in with any user name, and a query token as the password.");
  }
  const { detail } = await response.json().catch(() => ({})); // a proxy may answer in HTML
  return new Problem(status, `The service answered ${status}${detail ? `: ${detail}` : ""}.`);
}

export async function request(path, parameters, signal) {
  // Not the document's own URL: fetch refuses one that was opened with a password in it.
  const url = new URL(path + queryString(parameters), location.origin + location.pathname);
  let response;
  try {
    const patient = AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]);
    response = await fetch(url, { signal: patient, cache: "no-store" });
    if (response.ok) return await response.json();
  } catch {
    throw new Problem(0, "The service does not answer.");
  }
  throw await refusal(response);
}
