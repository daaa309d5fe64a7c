// plotly.js, fetched when the first chart needs it, in the page's colours.

import { el } from "./dom.js";
import { printable } from "./format.js";

const OPTIONS = { displayModeBar: false, responsive: true, showTips: false };
const SERIES_COLOURS = 8;
const LONGEST_LABEL = 36;

let loading;

function plotly() {
  loading ??= new Promise((resolve, reject) => {
    const script = el("script", {
      src: new URL("plotly.min.js", import.meta.url),
      onload: () => resolve(window.Plotly),
      onerror: () => {
        loading = null;
        script.remove();
        reject(new Error("plotly.js did not load"));
      },
    });
    document.head.append(script);
  });
  return loading;
}

export const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

export const seriesColour = (i) => colour(`series-${i % SERIES_COLOURS}`);

export function swatch(background) {
  const mark = el("i");
  mark.style.background = background;
  return mark;
}

/** plotly.js reads some tags in a label as markup, links among them. */
export function inert(text) {
  const letters = [...printable(text)];
  const short =
    letters.length > LONGEST_LABEL ? [...letters.slice(0, LONGEST_LABEL), "…"] : letters;
  return `\u2068${short.join("").replaceAll("&", "&amp;").replaceAll("<", "&lt;")}\u2069`;
}

export async function draw(element, { traces, xaxis, yaxis, ...layout }) {
  const Plotly = await plotly();
  if (!element.isConnected) return;
  const grid = colour("line");
  const axis = { gridcolor: grid, linecolor: grid, zeroline: false, automargin: true };
  const font = { family: getComputedStyle(element).fontFamily, size: 12, color: colour("muted") };
  const themed = {
    font,
    margin: { t: 8, r: 8, b: 8, l: 8, pad: 6 },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    showlegend: false,
    dragmode: false,
    uirevision: "kept", // a refresh leaves the zoom alone
    hoverlabel: { bgcolor: colour("card"), bordercolor: grid, font: { color: colour("text") } },
    xaxis: { ...axis, showgrid: false, ...xaxis },
    yaxis: { ...axis, ...yaxis },
    ...layout,
  };
  await Plotly.react(element, traces, themed, OPTIONS);
}

export const discard = (element) => window.Plotly?.purge(element);
