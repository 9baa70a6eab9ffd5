import { actions, connectorRow } from "./connectors.js";
import { show } from "./dom.js";
import { headline, stream, verdict } from "./stream.js";
import { capital, span } from "./words.js";

const period = 1000;
const patience = 5000;
// A page opened as user:secret@host may not fetch from such a URL, so the API's is made without them.
const api = new URL("..", location.origin + location.pathname);
const part = (id) => document.getElementById(id);
let updated;

async function call(method, path, timeout) {
  const reply = await fetch(new URL(path, api), { method, signal: AbortSignal.timeout(timeout) });
  if (reply.ok) return reply;
  const body = await reply.json().catch(() => ({}));
  throw new Error(body.message ?? `status ${reply.status}`);
}

const get = async (path) => (await call("GET", path, patience)).json();

async function refresh() {
  const [report, history, connectors] = await Promise.all(["status", "status/history", "connectors?expand=status"].map(get));
  const pointsOf = (s) => history.find((series) => series.stream === s.stream && series.standby === s.standby)?.points ?? [];
  const worst = (s) => s.stream === report.stream && s.standby === report.standby;
  const streams = report.streams.toSorted((a, b) => worst(b) - worst(a)).map((s) => stream(s, pointsOf(s)));
  show(part("streams"), streams.length ? streams : [verdict(report)]);
  show(part("connectors"), Object.values(connectors).map(({ status }) => connectorRow(status)));
  updated = new Date();
  part("updated").textContent = `Updated ${updated.toLocaleTimeString("en-GB", { timeZone: "UTC" })} UTC`;
  document.title = `${headline(report)} · lifeboat`;
}

// A page that cannot refresh must not go on looking healthy.
function setOffline(error) {
  document.body.classList.toggle("stale", Boolean(error));
  part("offline").hidden = !error;
  if (!error) return;
  const age = updated ? ` What you see is ${span((new Date() - updated) / 1000)} old.` : "";
  part("offline").textContent = `The API does not answer (${error.message}).${age} Without it: lifeboat status --dr-mongo "$DR_MONGO"`;
  document.title = "No answer · lifeboat";
}

async function act({ target }) {
  const verb = target.dataset.action;
  if (!verb) return;
  const { name } = target.closest("tr").dataset;
  const { method, path, done, ask } = actions[verb];
  if (ask && !confirm(`${capital(verb)} ${name}? ${ask}`)) return;
  const outcome = part("outcome");
  try {
    await call(method, `connectors/${encodeURIComponent(name)}/${path}`, 60000);
    Object.assign(outcome, { className: "good", textContent: `${done} ${name}.`, hidden: false });
  } catch (error) {
    Object.assign(outcome, { className: "bad", textContent: `Could not ${verb} ${name}: ${error.message}`, hidden: false });
  }
}

async function follow() {
  await refresh().then(() => setOffline(), setOffline);
  setTimeout(follow, period);
}

part("connectors").addEventListener("click", act);
follow();
