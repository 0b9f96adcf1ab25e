// Turns the replica's running totals into rates, and draws them.

import { el, fill, short, table } from "./shared.js";

const KINDS = ["allowed", "shadowed", "denied"];
const LONGEST_SPAN = 120_000;
const SHORTEST_SPAN = 20_000;
const MOST_RULES = 12;

// Each has a time, the rates of all rules together, and those of each rule by its path.
let samples = [];
let last;

export function showRates(status) {
  record(status);
  const now = samples.at(-1)?.total;
  const isUsed = (kind) => kind !== "shadowed" || samples.some(({ total }) => total.shadowed > 0);
  const figure = (kind) => el(`div.figure.${kind}`, el("b", now ? short(now[kind]) : "–"), el("span", kind));
  fill("figures", KINDS.filter(isUsed).map(figure));

  const peak = roundUp(highest((sample) => sample.total));
  const axis = el("div.axis", el("span", `${Math.round(span() / 1000)} s ago`), el("span", "now"));
  fill("chart", [el("span.peak", short(peak)), chart((sample) => sample.total, peak), axis]);

  const load = (path) => samples.reduce((sum, { rules }) => sum + KINDS.reduce((all, kind) => all + (rules.get(path)?.[kind] ?? 0), 0), 0);
  const paths = [...last.totals.keys()].map((path) => [load(path), path]).sort((a, b) => b[0] - a[0]);
  const kinds = KINDS.filter(isUsed);
  const row = ([, path]) => {
    const pick = (sample) => sample.rules.get(path);
    const rates = samples.length > 0 && pick(samples.at(-1));
    const cell = (kind) => el(`td.number.${rates?.[kind] ? kind : "quiet"}`, short(rates?.[kind]));
    return [el("td.name", el("code", path)), el("td.spark", chart(pick, highest(pick) || 1)), ...kinds.map(cell)];
  };
  const headings = [el("th", "Rule"), el("th"), ...kinds.map((kind) => el("th.number", kind))];
  const more = paths.length > MOST_RULES ? [el("p.quiet", `and ${paths.length - MOST_RULES} quieter rules`)] : [];
  fill("rules", [table(paths.slice(0, MOST_RULES).map(row), "No call has reached a rule yet.", headings), ...more]);
}

function record({ replica, time, rules = [] }) {
  const before = last;
  last = { replica, time: Date.parse(time), totals: new Map(rules.map((rule) => [rule.path, rule])) };
  // Behind a load balancer, the next answer can be another replica's.
  if (before?.replica !== replica || last.time <= before.time) return void (samples = []);
  const sample = { time: last.time, total: { allowed: 0, shadowed: 0, denied: 0 }, rules: new Map() };
  for (const rule of rules) {
    // A full listing leaves out quiet rules, so a newcomer to it may have counted for long.
    const earlier = before.totals.get(rule.path) ?? (before.totals.size < 500 ? {} : rule);
    const rate = (kind) => (Math.max(0, (rule[kind] ?? 0) - (earlier[kind] ?? 0)) * 1000) / (last.time - before.time);
    sample.rules.set(rule.path, Object.fromEntries(KINDS.map((kind) => [kind, rate(kind)])));
    for (const kind of KINDS) sample.total[kind] += rate(kind);
  }
  samples = [...samples.filter(({ time }) => time >= last.time - LONGEST_SPAN), sample];
}

const span = () => Math.max(SHORTEST_SPAN, last.time - (samples[0]?.time ?? last.time));
const highest = (pick) => Math.max(0, ...samples.flatMap((sample) => KINDS.map((kind) => pick(sample)?.[kind] ?? 0)));

function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return [1, 1.5, 2, 3, 4, 5, 6, 8, 10].find((step) => step * power >= value) * power;
}

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function chart(pick, peak) {
  const x = ({ time }) => (100 - ((last.time - time) / span()) * 100).toFixed(2);
  const shapes = KINDS.filter((kind) => samples.some((sample) => pick(sample)?.[kind] > 0)).flatMap((kind) => {
    const points = samples.map((sample) => `${x(sample)},${(100 - ((pick(sample)?.[kind] ?? 0) / peak) * 100).toFixed(2)}`);
    const area = [`${x(samples[0])},100`, ...points, "100,100"];
    return [svg("polygon", { class: kind, points: area.join(" ") }), svg("polyline", { class: kind, points: points.join(" ") })];
  });
  return svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" }, ...shapes);
}
