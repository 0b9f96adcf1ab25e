// The explain form, its answer, and the changes that can be made to the key in it.

import { button, byId, call, change, distance, el, entryTexts, fill, keyText, whole } from "./shared.js";

// The request on show, to be asked again after a change.
let shown;

export const resetButton = (key) => button("button.writes", "Reset", () => change(`Reset ${keyText(key)}`, "ResetCounters", key));

// A key that explains itself when clicked.
export function keyLink(key) {
  const link = button("button.link", el("code", el("span.quiet", key.domain), " ", entryTexts(key).join(" ")), () => {
    byId("domain").value = key.domain;
    byId("entries").value = entryTexts(key).join("\n");
    byId("explain").scrollIntoView({ block: "nearest" });
    explain({ domain: key.domain, descriptors: [{ entries: key.entries }] });
  });
  link.title = keyText(key);
  return link;
}

byId("explain").onsubmit = (event) => {
  event.preventDefault();
  const descriptors = byId("entries").value.split(/\n\s*\n/).map((block) => block.split("\n").filter((line) => line.trim()));
  const stray = descriptors.flat().find((line) => !line.includes("="));
  if (stray) return fill("explanation", el("p.verdict.bad", `Write key=value, not: ${stray}`), true);
  const entry = (line) => ({ key: line.slice(0, line.indexOf("=")), value: line.slice(line.indexOf("=") + 1) });
  const filled = descriptors.filter((lines) => lines.length > 0);
  explain({ domain: byId("domain").value, descriptors: filled.map((lines) => ({ entries: lines.map(entry) })) });
};

document.addEventListener("changed", () => shown && explain(shown));

async function explain(request) {
  shown = request;
  const content = await call("Explain", request).then(
    ({ explanations }) => explanations.map((found) => explanation(found, explanations.length > 1)),
    (error) => el("p.verdict.bad", error.message),
  );
  if (shown === request) fill("explanation", content, true);
}

function explanation({ key, cause, reason, rule, suggestion, over, outcome, counters }, isOneOfSeveral) {
  const isMatched = cause === "MATCHED";
  const fact = (label, ...content) => [el("dt", label), el("dd", content)];
  const all = counters?.counters ?? [];
  const unlock = () => change(`Lift the lockout of ${keyText(key)}`, "LiftLockout", key);
  return el(
    "article",
    el(`p.verdict.${over ? "bad" : isMatched ? "good" : "warn"}`, outcome),
    el(
      "dl",
      isOneOfSeveral && fact("Descriptor", el("code", keyText(key))),
      !isMatched && fact("No match", reason),
      rule && fact(isMatched ? "Rule" : "Nearest", el("code", rule.path), " ", source(rule), el("div", rule.summary)),
      suggestion && fact("Try", keyLink(suggestion)),
    ),
    all.map(counter),
    counters?.store === "DOWN" && el("p.quiet", "Redis did not answer, so these are this replica's counts."),
    all.length > 0 &&
      el("div.actions.writes", resetButton(key), all.some(({ kind }) => kind === "LOCKOUT") && button("button", "Lift lockout", unlock)),
  );
}

const source = ({ file = "", line }) =>
  Object.assign(el("span.quiet", `${file.split("/").at(-1)}:${line ?? 0}`), { title: file });

function counter({ summary, used = 0, limit, resetsAt, overridden }) {
  const hasLimit = limit !== undefined;
  const bar = hasLimit && Object.assign(el(Number(used) >= limit ? "progress.full" : "progress"), { max: limit || 1, value: limit ? used : 1 });
  const notes = [summary, overridden && "overridden", resetsAt && `resets in ${distance(resetsAt)}`].filter(Boolean);
  return el("div.counter", el("span.quiet", notes.join(" · ")), el("b", whole(used), hasLimit && ` / ${whole(limit)}`), bar);
}
