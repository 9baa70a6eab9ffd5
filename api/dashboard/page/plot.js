import { html, svg } from "./dom.js";
import { count, hopTitles, span } from "./words.js";

const box = { width: 600, height: 140, left: 52, right: 596, top: 8, bottom: 120 };
const hops = Object.keys(hopTitles);

// ceiling gives the first of 1, 2, 4, 10, 20... that is at least value, so that half of it is round too.
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 2, 4, 10].find((step) => unit * step >= value);
}

// frame draws the axes, and has draw add the data with a function from a point and a value to coordinates.
function frame(title, keys, points, top, format, draw) {
  const end = Date.parse(points.at(-1)?.at) || 0;
  const minutes = Math.max(1, Math.ceil((end - Date.parse(points[0]?.at)) / 60000) || 0);
  const y = (value) => box.bottom - (value / top) * (box.bottom - box.top);
  const x = (point) => box.right - ((end - Date.parse(point.at)) / (minutes * 60000)) * (box.right - box.left);
  const rule = (value, kind) => svg("line", { class: kind, x1: box.left, x2: box.right, y1: y(value), y2: y(value) });
  return html("figure", { class: "panel" },
    html("figcaption", {}, html("span", {}, title), keys.map((hop) => html("span", { class: `key ${hop}` }, hopTitles[hop]))),
    svg("svg", { viewBox: `0 0 ${box.width} ${box.height}`, role: "img", "aria-label": title },
      [0, top / 2, top].flatMap((value) => [
        rule(value, "grid"),
        svg("text", { x: box.left - 6, y: y(value) + 4, "text-anchor": "end" }, format(value)),
      ]),
      svg("text", { x: box.left, y: box.height - 4 }, `${minutes} min ago`),
      svg("text", { x: box.right, y: box.height - 4, "text-anchor": "end" }, "now"),
      draw((point, value) => `${x(point).toFixed(1)},${y(value).toFixed(1)}`, rule)));
}

// lagPlot stacks the hops, so that its top edge is the RPO.
export function lagPlot(points, target) {
  const upTo = (point, hop) => point.lag_seconds.slice(0, hop).reduce((sum, lag) => sum + lag, 0);
  const top = ceiling(Math.max(2, ...points.map((point) => upTo(point, hops.length))));
  return frame("Lag", hops, points, top, span, (at, rule) => [
    ...hops.map((hop, i) => {
      const upper = points.map((point) => at(point, upTo(point, i + 1)));
      const lower = points.map((point) => at(point, upTo(point, i))).reverse();
      return svg("polygon", { class: `area ${hop}`, points: [...upper, ...lower].join(" ") });
    }),
    target <= top && rule(target, "target"),
  ]);
}

// ratePlot leaves out Kafka PROD, whose rate is the source's.
export function ratePlot(points) {
  const shown = hops.filter((hop) => hop !== "kafka_prod");
  const top = ceiling(Math.max(10, ...points.flatMap((point) => point.records_per_second)));
  return frame("Records a second", shown, points, top, count, (at) => shown.map((hop) =>
    svg("polyline", { class: `curve ${hop}`, points: points.map((point) => at(point, point.records_per_second[hops.indexOf(hop)])).join(" ") })));
}
