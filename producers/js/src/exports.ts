/** What both platforms export beside their own Client. */

export type { Report, Spending, Value } from "./client.js";
export { HubbubError, InputError, RefusedError, UnavailableError } from "./errors.js";
