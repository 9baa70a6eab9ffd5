import { html } from "./dom.js";
import { capital, tone } from "./words.js";

// stateOf gives the connector's state, or that of a task which is worse off.
function stateOf({ connector, tasks }) {
  const states = tasks.map((task) => (task.state === "RUNNING" && task.trace ? "STALLED" : task.state));
  return (states.find((state) => state === "FAILED") ?? states.find((state) => state !== "RUNNING") ?? connector.state).toLowerCase();
}

export function connectorRow(status) {
  const state = stateOf(status);
  const traces = new Set([status.connector, ...status.tasks].map((part) => part.trace).filter(Boolean));
  const button = (action) => html("button", { "data-action": action, "aria-label": `${capital(action)} ${status.name}` }, capital(action));
  return html("tr", { "data-name": status.name },
    html("td", {}, status.name),
    html("td", {}, html("span", { class: `state ${tone(state)}` }, state)),
    html("td", { class: "worker" }, [...new Set(status.tasks.map((task) => task.worker_id))].join(" ")),
    html("td", {}, html("div", { class: "trace" }, [...traces].join("\n"))),
    html("td", {}, button(status.connector.state === "RUNNING" ? "pause" : "resume"), button("restart")));
}

export const actions = {
  pause: { method: "PUT", path: "pause", done: "Paused", ask: "DR falls behind until it is resumed." },
  resume: { method: "PUT", path: "resume", done: "Resumed" },
  restart: { method: "POST", path: "restart?includeTasks=true", done: "Restarted" },
};
