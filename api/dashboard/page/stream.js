import { html } from "./dom.js";
import { lagPlot, ratePlot } from "./plot.js";
import { capital, count, hopTitles, size, span, tone } from "./words.js";

const duties = {
  source: "MongoDB PROD to Kafka",
  kafka_prod: "Holds the stream",
  mirror: "Kafka PROD to Kafka DR",
  sink: "Kafka DR to MongoDB DR",
};

// In these states DR is not whole, so its lag is no recovery point.
const partial = ["starting", "copying", "repairing"];

export function headline({ state, cause }) {
  if (state === "healthy") return "Protected";
  if (state === "behind") return `Behind target: ${hopTitles[cause]}`;
  return cause ? `${hopTitles[cause]} ${state}` : capital(state);
}

export function verdict(v) {
  const known = v.rpo_seconds !== null;
  return html("div", { class: `panel verdict ${tone(v.state)}`, "data-state": v.state },
    html("div", { class: "words" },
      v.stream && html("p", { class: "quiet" }, v.stream, v.standby && ` → ${v.standby}`),
      html("h2", {}, headline(v)),
      html("p", { class: "detail" }, v.detail),
      v.next_command && html("code", {}, v.next_command)),
    v.standby && html("p", { class: `rpo ${v.rpo_seconds > v.target_seconds ? "bad" : ""}` },
      html("span", { class: "label" }, partial.includes(v.state) ? "Lag" : "RPO"),
      html("strong", {}, known ? span(v.rpo_seconds) : "none yet"),
      html("span", { class: "quiet" }, `target ${span(v.target_seconds)}`)));
}

const fact = (name, value, kind = "") => [html("dt", {}, name), html("dd", { class: kind }, value)];

function countdown({ seconds_left: left, limit, passed }) {
  const urgency = left < 3600 ? "bad" : left < 6 * 3600 ? "warn" : "";
  return [...fact("Replayable for", passed ? "passed" : span(left), urgency), ...fact("Limited by", limit)];
}

function holdings(topic) {
  return [
    ...fact("Retention", topic.retention_seconds < 0 ? "for ever" : span(topic.retention_seconds)),
    ...fact("Size", size(topic.bytes)),
    ...fact("Partitions", topic.end_offsets.length),
  ];
}

function card(hop) {
  const holds = hop.name === "kafka_prod";
  return html("div", { class: `hop ${hop.name} ${tone(hop.state)}`, title: hop.detail ?? "" },
    html("h3", {}, hopTitles[hop.name], html("span", { class: `state ${tone(hop.state)}` }, hop.state)),
    html("p", { class: "quiet" }, duties[hop.name]),
    html("p", { class: "lag" }, span(hop.lag_seconds), html("span", { class: "quiet" }, " lag")),
    html("dl", {},
      fact("Records/s", count(hop.records_per_second)),
      hop.countdown && countdown(hop.countdown),
      holds && hop.topic && holdings(hop.topic),
      !holds && hop.position && fact("Cluster time", hop.position.cluster_time)));
}

function arrow(into, label) {
  const cut = into.state === "unreachable";
  return html("div", { class: `arrow ${cut || tone(into.state) !== "bad" ? tone(into.state) : "idle"}`, "aria-hidden": "true" }, label && html("span", { class: "label" }, label), cut ? "✕" : "→");
}

function chain(hops) {
  const starved = (hop, i) => hop.state === "flowing" && hop.records_per_second === 0 && hops.slice(0, i).some((earlier) => tone(earlier.state) === "bad");
  const [source, kafka, mirror, sink] = hops.map((hop, i) => (starved(hop, i) ? { ...hop, state: "waiting" } : hop));
  const site = (name, first, second) => html("div", { class: "site" }, html("h2", {}, name), card(first), arrow(second), card(second));
  return html("div", { class: "panel chain" }, site("PROD site", source, kafka), arrow(mirror, "WAN"), site("DR site", mirror, sink));
}

function progress(title, c) {
  const share = c.bytes_total ? c.bytes_done / c.bytes_total : 0;
  return html("div", { class: "panel copy" },
    html("h2", {}, title),
    html("progress", { max: 1, value: share, "aria-label": "Progress" }),
    html("p", {},
      html("strong", {}, `${Math.floor(100 * share)}%`),
      ` · ${size(c.bytes_done)} of about ${size(c.bytes_total)} · ${c.collections_done} of ${c.collections_total} collections`,
      c.seconds_left > 0 && ` · about ${span(c.seconds_left)} left`,
      c.waiting && ` · ${c.waiting}`));
}

// answers shows all six in an incident, and otherwise the last: whether DR was found equal.
function answers(s) {
  const all = s.answers ?? [];
  const others = [...s.hops, ...(s.exposures ?? [])].map((problem) => problem.detail).filter((detail) => detail && detail !== s.detail);
  const rows = [
    ...(s.cause ? all : all.slice(-1)).flatMap(({ question, answer }) => fact(question, answer.replaceAll("`", ""))),
    ...others.flatMap((detail) => fact("Also", detail)),
    ...(s.delay_seconds ? fact("Delay", `${span(s.delay_seconds)}; the standby is ${span(s.standby_lag_seconds)} behind`) : []),
    ...(s.notes ?? []).flatMap((note) => fact("Note", note)),
  ];
  return rows.length > 0 && html("dl", { class: "panel answers" }, rows);
}

export function stream(s, points) {
  return html("section", { class: "stream" },
    verdict(s), chain(s.hops),
    s.copy && progress("Copy", s.copy), s.verifying && progress("Verification", s.verifying),
    html("div", { class: "plots" }, lagPlot(points, s.target_seconds), ratePlot(points)),
    answers(s));
}
