// A card that lasts across refreshes, so that focus, scrolling and an open table stay put.

import { discard, draw } from "./charts.js";
import { el, fill } from "./dom.js";

export class Panel {
  #note = el("p.note");
  #tools = el("div");
  #message = el("p.message");
  #chart = el("div.chart", { role: "img", hidden: true });
  #legend = el("ul.legend", { ariaHidden: "true" });
  #figures = el("div.figures", { role: "group", tabIndex: 0, hidden: true });
  #disclosure = el("details", { hidden: true }, el("summary", "Table of the figures"));
  #footnote = el("p.note");

  constructor({ title, wide }) {
    this.#chart.ariaLabel = `${title}: a chart. Its figures are in the table that follows.`;
    this.#figures.ariaLabel = `${title}: figures`;
    this.#message.append("Loading…");
    this.element = el(
      wide ? "section.card.panel.wide" : "section.card.panel",
      { ariaLabel: title },
      el("header", el("div", el("h2", title), this.#note), this.#tools),
      [this.#message, this.#chart, this.#legend, this.#disclosure, this.#footnote],
    );
  }

  offer(tools) {
    this.#tools.replaceChildren(tools || "");
  }

  /** Beside a chart the table is folded away; without one it is the panel's body. */
  async show({ note, message, chart, legend, figures, footnote }) {
    fill(this.#note, note);
    fill(this.#message, message);
    fill(this.#legend, legend);
    fill(this.#figures, figures);
    fill(this.#footnote, footnote);
    const home = chart ? this.#disclosure : this.element;
    if (this.#figures.parentNode !== home) {
      home.insertBefore(this.#figures, chart ? null : this.#footnote);
    }
    this.#figures.hidden = !figures;
    this.#chart.hidden = this.#disclosure.hidden = !chart;
    if (!chart) return;
    try {
      await draw(this.#chart, chart);
    } catch (error) {
      await this.show({ note, figures, footnote, message: `No chart: ${error.message}.` });
    }
  }

  close() {
    discard(this.#chart);
    this.element.remove();
  }
}
