// What is on show lives in the URL, so that a link shows the same to someone else.

const LABEL = "label.";
const SETTINGS = ["metric", "from", "to", "k", "measure"];

export function currentView() {
  const query = new URLSearchParams(location.search);
  const labels = [...query].filter(([name]) => name.startsWith(LABEL));
  return {
    ...Object.fromEntries(SETTINGS.map((name) => [name, query.get(name)])),
    labels: Object.fromEntries(labels.map(([name, value]) => [name.slice(LABEL.length), value])),
    values: [...new Set(query.getAll("value"))].filter(Boolean),
  };
}

/** A list repeats its name; what is blank is left out. */
export function queryString(parameters) {
  const pairs = Object.entries(parameters).flatMap(([name, given]) =>
    [given].flat().map((value) => [name, value]),
  );
  return `?${new URLSearchParams(pairs.filter(([, value]) => value != null && value !== ""))}`;
}

export function addressOf({ labels = {}, values = [], ...settings }) {
  const filters = Object.entries(labels).map(([name, value]) => [LABEL + name, value]);
  return queryString({ ...settings, ...Object.fromEntries(filters), value: values });
}

export function go(view) {
  history.pushState(null, "", addressOf(view));
  dispatchEvent(new PopStateEvent("popstate"));
}
