// Numbers, times and values as people read them. Times are in UTC, as windows are.

export const UNKNOWN = "–";

const UNITS = [
  ["d", 86400, "day"],
  ["h", 3600, "hour"],
  ["m", 60, "minute"],
  ["s", 1, "second"],
];
const ACTIVE = /[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;

function formatter(options) {
  const { format } = new Intl.NumberFormat("en", { signDisplay: "negative", ...options });
  return (number) => (number == null ? UNKNOWN : format(number).replace("-", "−"));
}

export const whole = formatter({ maximumFractionDigits: 0 });
export const real = formatter({
  maximumSignificantDigits: 3,
  maximumFractionDigits: 0,
  roundingPriority: "morePrecision",
});
export const roundedUp = formatter({ maximumSignificantDigits: 3, roundingMode: "ceil" });
export const degrees = formatter({ maximumFractionDigits: 5 });

const usualPercent = formatter({ style: "percent", minimumFractionDigits: 1 });
const smallPercent = formatter({ style: "percent", maximumSignificantDigits: 2 });
export const percent = (share) => (Math.abs(share) < 0.01 ? smallPercent : usualPercent)(share);

const compact = formatter({ notation: "compact", maximumSignificantDigits: 5 });
export const count = (number) => (number < 1e6 ? whole : compact)(number);

export const between = (low, high, form) => `${form(low)} to ${form(high)}`;

/** The centre of a cell, no finer than tells it from its neighbours. */
export function place({ latitude, longitude, south, north, west, east }) {
  const digits = Math.max(Math.ceil(-Math.log10(Math.min(north - south, east - west))), 1);
  const angle = (number, sides) => `${Math.abs(number).toFixed(digits)}°${sides[+(number < 0)]}`;
  return `${angle(latitude, "NS")} ${angle(longitude, "EW")}`;
}

/** Escapes what cannot be seen, or would reorder the text around it. */
export const printable = (text) =>
  text.replace(ACTIVE, (found) => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** Of a duration as the service writes it, such as `7d`. */
export const seconds = (duration) =>
  parseInt(duration) * UNITS.find(([unit]) => duration.endsWith(unit))[1];

/** "day" or "7 days". */
export function spoken(length) {
  const [, size, name] = UNITS.find(([, size]) => length % size === 0);
  return length === size ? name : `${whole(length / size)} ${name}s`;
}

/** No finer than the window. */
function dates(window) {
  const clock = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  return new Intl.DateTimeFormat("en", {
    timeZone: "UTC",
    year: "numeric",
    month: "short",
    day: "numeric",
    ...(window % 86400 ? clock : {}),
    ...(window % 60 ? { second: "2-digit" } : {}),
  });
}

/** The time that an answer covers. Whole days are named first to last. */
export function period({ from, to }, metric) {
  const window = seconds(metric.window);
  const end = Date.parse(to) - (window % 86400 ? 0 : 1);
  return dates(window).formatRange(Date.parse(from), end);
}

export const capitalized = (text) => text[0].toUpperCase() + text.slice(1);

export const sentence = (text) => `${capitalized(text)}.`;
