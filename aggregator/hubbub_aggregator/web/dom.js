// Builds elements. Strings only ever become text nodes, so no value can be read as markup.

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(2).filter(Boolean);

/** `el("p.note", { hidden: true }, "text")`. Properties are optional; falsy children are dropped. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  element.append(...present(children));
  return element;
}

/** Leaves equal content alone, so that a refresh disturbs no selection and no screen reader. */
export function fill(element, ...children) {
  const fresh = element.cloneNode();
  fresh.append(...present(children));
  if (!fresh.isEqualNode(element)) element.replaceChildren(...fresh.childNodes);
}

/** The first cell of a row is its heading. A column with no name is decoration. */
export function table(columns, rows) {
  const decoration = (content) => el("td.drawing", { ariaHidden: "true" }, content);
  const heading = (name) => (name ? el("th", { scope: "col" }, name) : decoration());
  const cell = (content, i) => {
    if (i === 0) return el("th", { scope: "row" }, content);
    return columns[i] ? el("td", content) : decoration(content);
  };
  const body = rows.map((row) => el("tr", row.map(cell)));
  return el("table", el("thead", el("tr", columns.map(heading))), el("tbody", body));
}

export function select(label, options, chosen, onChoice) {
  const menu = el(
    "select",
    { name: label, onchange: () => onChoice(menu.value) },
    options.map(([value, text]) => el("option", { value, selected: value === chosen }, text)),
  );
  return el("label.field", el("span", label), menu);
}

/** Keeps the keyboard's place when the controls around it are rebuilt. */
export function keepingFocus(container, rebuild) {
  const focused = container.contains(document.activeElement) && document.activeElement;
  rebuild();
  if (!focused) return;
  const named = [...container.querySelectorAll("[name]")];
  (named.find(({ name }) => name === focused.name) ?? named.at(-1))?.focus({ preventScroll: true });
}
