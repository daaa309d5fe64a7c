import { Client } from "hubbub-client";

const client = new Client("http://127.0.0.1:8000");
const element = (id) => document.getElementById(id);

client.record("load_ms", performance.now());

for (const button of element("themes").children) {
  button.onclick = () => {
    document.body.dataset.theme = button.value;
    client.record("theme", button.value);
  };
}

element("search").onsubmit = (event) => {
  event.preventDefault();
  client.record("searches", event.target.words.value);
  event.target.reset();
};

element("consent").onchange = async ({ target }) => {
  await (target.checked ? client.optIn() : client.optOut());
  await show("");
};

// Only for the demonstration: an app leaves it to the client to send after the day has ended.
element("send").onclick = async () => {
  const done = await client.flush();
  await show(done ? "Nothing is waiting." : `Not sent: ${[...client.problems.keys()].join("; ")}`);
};

async function show(status) {
  const rows = (await client.history()).map(({ metric, window, epsilon, payload, status }) => {
    const row = document.createElement("tr");
    for (const text of [metric, window.toISOString().slice(0, 10), epsilon, payload, status]) {
      row.insertCell().textContent = text;
    }
    return row;
  });
  element("history").replaceChildren(...rows);
  element("consent").checked = client.enabled && !(await client.optedOut());
  element("consent").disabled = !client.enabled;
  element("status").textContent = client.enabled ? status : "Your browser asks not to be tracked.";
}

await show("");
