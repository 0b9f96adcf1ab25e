// Signs in, and keeps the panels current.

import { keyLink, resetButton } from "./explain.js";
import { showRates } from "./rates.js";
import { button, byId, call, change, distance, el, fill, keyText, server, short, table } from "./shared.js";

const MOST_KEYS = 9;
const MOST_UNMATCHED = 12;
const MODE_TIMES = [["for 10 min", "600s"], ["for 1 hour", "3600s"], ["for 1 day", "86400s"], ["until off", ""]];

function showStatus(status) {
  const { replica, version, configVersion, healthy, replicas, store, storeLatencyMs, totals, domains = [] } = status;
  server.now = Date.parse(status.time);
  document.body.classList.toggle("read-only", !status.mayWrite);
  const pill = (tone, label, text) => el(`span.pill.${tone}`, el("span.quiet", label), ` ${text}`);
  const [tone, redis] = {
    UP: ["good", storeLatencyMs === undefined ? "up" : `up, ${storeLatencyMs.toFixed(1)} ms`],
    DOWN: ["bad", "down"],
    NOT_CONFIGURED: ["plain", "not configured"],
  }[store];
  const pills = [
    pill(healthy ? "good" : "bad", "This replica", `${replica}, ${healthy ? "healthy" : "unhealthy"}`),
    pill(tone, "Redis", redis),
    pill("plain", "Fleet", `${replicas} ${replicas === 1 ? "replica" : "replicas"}`),
    totals && pill("plain", "Counters here", short(totals.counters)),
    status.configStale
      ? pill("bad", "Rules", `${configVersion ?? "none"}, and a later config was refused`)
      : pill("plain", "Rules", configVersion ?? "none"),
    pill("plain", "Version", version),
    !status.mayWrite && pill("warn", "Token", "read-only"),
  ];
  fill("health", pills.filter(Boolean));
  if (byId("domains").options.length !== domains.length) fill("domains", domains.map((name) => new Option(name)));
  showRates(status);
}

function showTopKeys({ consumers = [], denied = [], seconds }, force) {
  for (const span of document.querySelectorAll(".span")) span.textContent = `, ${seconds} s, sampled`;
  const row = ({ key, count }) => [el("td.name", keyLink(key)), el("td.number", short(count))];
  const withReset = (seen) => [...row(seen), el("td.action", !seen.inexact && resetButton(seen.key))];
  fill("consumers", table(consumers.map(row), "No calls lately."), force);
  fill("denied", table(denied.map(withReset), "No denials lately."), force);
}

function showUnmatched({ unmatched = [] }, force) {
  const row = ({ sighting: { key, count, lastSeen }, explanation }) => [
    el("td.name", keyLink(key), el("div.quiet.why", explanation.reason)),
    el("td.number", short(count), el("div.quiet", `${distance(lastSeen)} ago`)),
  ];
  fill("unmatched", table(unmatched.slice(0, MOST_UNMATCHED).map(row), "Every recent descriptor matched a rule."), force);
}

// Kept apart from the rows, which are drawn anew.
const chosenTimes = new Map();

function showModes({ modes = [] }, force) {
  const row = ({ name, on, until }) => {
    const time = el("select.writes", MODE_TIMES.map(([text, value]) => new Option(text, value)));
    time.ariaLabel = "How long";
    time.selectedIndex = chosenTimes.get(name) ?? 0;
    time.onchange = () => chosenTimes.set(name, time.selectedIndex);
    const flip = () =>
      on
        ? change(`Switch ${name} off`, "SetMode", { name })
        : change(`Switch ${name} on ${time.selectedOptions[0].text}`, "SetMode", { name, on: true, duration: time.value || undefined });
    const state = on ? el("span.pill.warn", until ? `on for ${distance(until)}` : "on") : el("span.quiet", "off");
    return [el("td.name", el("code", name), " ", state), el("td.action", !on && time, button("button.writes", on ? "Switch off" : "Switch on", flip))];
  };
  fill("modes", table(modes.map(row), "No limit has a mode."), force);
}

function showOverrides({ overrides = [] }, force) {
  const row = ({ key, window, summary, until }) => [
    el("td.name", keyLink(key), el("div.quiet", `${summary}, for ${distance(until)} more`)),
    el("td.action", button("button.writes", "End", () => change(`End the override of ${keyText(key)}`, "ClearOverride", { key, window }))),
  ];
  fill("overrides", table(overrides.map(row), "None. Set one with ration override set."), force);
}

function refreshLists(force) {
  const lists = [["ListTopKeys", showTopKeys, { most: MOST_KEYS }], ["ListUnmatched", showUnmatched], ["ListModes", showModes], ["ListOverrides", showOverrides]];
  return Promise.all(lists.map(async ([method, show, request]) => show(await call(method, request), force)));
}

async function refresh(withLists) {
  const error = await (async () => {
    showStatus(await call("GetStatus"));
    if (withLists) await refreshLists(false);
  })().catch((error) => error);
  const needsToken = error?.status === 401;
  const problem = needsToken ? sessionStorage.getItem("token") && "That token is not valid." : error && `No fresh figures: ${error.message}`;
  Object.assign(byId("trouble"), { textContent: problem ?? "", hidden: !problem });
  byId("sign-in").hidden = !needsToken;
  const main = document.querySelector("main");
  main.classList.toggle("stale", Boolean(error));
  if (needsToken || !error) main.hidden = needsToken;
}

byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", byId("token").value.trim());
  location.reload();
};

// A failure shows at the next refresh.
document.addEventListener("changed", () => refreshLists(true).catch(() => {}));

for (let round = 0; byId("sign-in").hidden; round++) {
  if (!document.hidden) await refresh(round % 2 === 0);
  await new Promise((resolve) => setTimeout(resolve, 1000));
}
