export const hopTitles = { source: "Source", kafka_prod: "Kafka PROD", mirror: "Mirror", sink: "Sink" };

const tones = {
  good: ["healthy", "flowing", "sending", "running"],
  warn: ["copying", "repairing", "starting", "torn", "quarantined", "unverified", "unconfigured", "restarting"],
  idle: ["unknown", "waiting", "promoted"],
};

export const tone = (state) => Object.keys(tones).find((name) => tones[name].includes(state)) ?? "bad";

export const capital = (text) => text[0].toUpperCase() + text.slice(1);

const plain = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export const count = (n) => (n < 10 ? plain.format(n) : n < 1000 ? String(Math.round(n)) : compact.format(n));

export function span(seconds) {
  if (seconds < 120) return `${count(seconds)} s`;
  if (seconds < 7200) return `${count(seconds / 60)} min`;
  if (seconds < 3 * 86400) return `${count(seconds / 3600)} h`;
  return `${count(seconds / 86400)} days`;
}

export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, bytes)) / 3));
  return `${plain.format(bytes / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}
