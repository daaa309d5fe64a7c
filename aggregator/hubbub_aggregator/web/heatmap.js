// A heatmap's cells on plain axes of longitude and latitude, which need no tile server.

import { colour, swatch } from "./charts.js";
import { el } from "./dom.js";
import { shareOrCount, shareTable } from "./figures.js";
import { between, degrees, place, whole } from "./format.js";

const MOST_ROWS = 100;
const SHADES = 8; // each stands for twice the density of the next

const cosine = (latitude) => Math.max(Math.cos((latitude * Math.PI) / 180), 0.05);
const middle = (one, other) => (one + other) / 2;
const area = ({ south, west, north, east }) =>
  (north - south) * (east - west) * cosine(middle(south, north));

const cellName = ({ south, west, north, east }) =>
  `Latitude ${between(south, north, degrees)}, longitude ${between(west, east, degrees)}`;

/** A comparison names its cells and no more, so their places are asked for. */
export async function placed(comparison, ask) {
  if (!comparison.items.length) return comparison;
  const cells = await ask(["frequency", { value: comparison.items.map(({ value }) => value) }]);
  const items = comparison.items.map((change, i) => ({ ...cells.items[i], ...change }));
  return { ...comparison, items };
}

export function heatmap({ items, bbox: [west, south, east, north] }) {
  if (!items.length) return { message: "No place stands out from the noise yet." };
  const measure = shareOrCount(items);
  // Cells differ in size, so colour stands for density and not for count.
  const densityOf = (cell) => (cell.count ?? 0) / area(cell);
  const cells = items.toSorted((a, b) => densityOf(b) - densityOf(a));
  const densest = densityOf(cells[0]) || 1;
  const shadeOf = (cell) => Math.min(Math.floor(Math.log2(densest / densityOf(cell))), SHADES - 1);
  const shades = [...Array(SHADES).keys()].map((shade) => colour(`heat-${shade}`));
  const hovertext = (cell) => {
    const [best, low, high] = measure.of(cell);
    return `${place(cell)}<br>${measure.form(best)} (${between(low, high, measure.form)})`;
  };
  const rectangles = (color, shade) => {
    const shaded = cells.filter((cell) => shadeOf(cell) === shade);
    return {
      type: "bar",
      x: shaded.map((cell) => middle(cell.west, cell.east)),
      width: shaded.map((cell) => cell.east - cell.west),
      base: shaded.map((cell) => cell.south),
      y: shaded.map((cell) => cell.north - cell.south),
      hoverinfo: "text",
      hovertext: shaded.map(hovertext),
      marker: { color, line: { width: 0 } },
    };
  };
  const axis = { ticksuffix: "°", showgrid: false, constrain: "domain" };
  return {
    note: "Colour is density. A cell is split only where enough devices report from it.",
    chart: {
      traces: shades.map(rectangles),
      barmode: "overlay",
      dragmode: "zoom",
      hovermode: "closest",
      xaxis: { ...axis, range: [west, east] },
      yaxis: {
        ...axis,
        range: [south, north],
        scaleanchor: "x",
        scaleratio: 1 / cosine(middle(south, north)),
      },
    },
    legend: el(
      "li.scale",
      "Densest",
      el("span", shades.map(swatch)),
      `Under 1/${2 ** (SHADES - 1)} of that`,
    ),
    figures: shareTable("Cell, the densest first", cells.slice(0, MOST_ROWS), cellName),
    footnote: [
      "Drag to zoom in; double-click to zoom out. ",
      cells.length > MOST_ROWS && `The table has ${MOST_ROWS} of ${whole(cells.length)} cells.`,
    ],
  };
}
