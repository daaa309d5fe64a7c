/** Public labels (`by`). Names are in sorted order, and the last varies fastest. */

import { quoted } from "./errors.js";
import { demand, object, text } from "./fields.js";
import { canonical } from "./texts.js";

const OTHER = "other";
const MOST_GROUPS = 1024;

export type Choices = [name: string, values: string[]][];
export type Labels = Readonly<Record<string, string | number | boolean>>;

export const countGroups = (choices: Choices): number =>
  choices.reduce((groups, [, values]) => groups * values.length, 1);

export const readChoices = object((fields): Choices => {
  const choices: Choices = [...fields.unread].sort().map((name) => {
    demand(/^[a-z][a-z0-9_]{0,31}$/.test(name), `${quoted(name)} cannot name a label`);
    return [name, [...new Set([...fields.list(name, 0, MOST_GROUPS, text), OTHER])]];
  });
  demand(countGroups(choices) <= MOST_GROUPS, `its labels make over ${MOST_GROUPS} combinations`);
  return choices;
});

export const groupOf = (choices: Choices, labels: Labels): number =>
  choices.reduce((group, [name, values]) => {
    const place = Object.hasOwn(labels, name) ? values.indexOf(canonical(labels[name])) : -1;
    return group * values.length + (place < 0 ? values.indexOf(OTHER) : place);
  }, 0);
