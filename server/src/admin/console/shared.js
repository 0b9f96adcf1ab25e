// Calls to the admin API, and the elements that every panel is made of. Text only ever becomes text nodes.

export const byId = (id) => document.getElementById(id);

export async function call(method, request = {}) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(`v1/${method}`, {
    method: "POST",
    headers: { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) },
    body: JSON.stringify(request),
    signal: AbortSignal.timeout(15_000),
  });
  if (!response.ok) throw Object.assign(new Error((await response.text()).trim()), { status: response.status });
  return response.json();
}

const REACH = {
  FLEET: "done for the whole fleet.",
  PROCESS: "done. There is no Redis, so it holds until this server stops.",
  PENDING: "done on this replica only. The others follow when Redis answers.",
};
let noticeTimer;

// Asks first, makes the change, and says how far it got.
export async function change(what, method, request) {
  if (!confirm(`${what}?`)) return;
  const [text, tone] = await call(method, request).then(
    ({ reach }) => [REACH[reach], reach === "PENDING" ? "warn" : "good"],
    (error) => [error.message, "bad"],
  );
  const notice = Object.assign(byId("notice"), { textContent: `${what}: ${text}`, className: tone, hidden: false });
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (notice.hidden = true), tone === "good" ? 5000 : 20_000);
  document.dispatchEvent(new Event("changed"));
}

// `name` is a tag and its classes, as in "td.number".
export function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children.flat().filter(Boolean));
  return element;
}

export const button = (name, text, onclick) => Object.assign(el(name, text), { type: "button", onclick });

export function table(rows, whenEmpty, headings) {
  if (rows.length === 0) return el("p.quiet", whenEmpty);
  return el("table", headings && el("thead", el("tr", headings)), el("tbody", rows.map((cells) => el("tr", cells))));
}

// Leaves a panel alone while one of its controls is about to be used, so that rows do not move under the pointer.
export function fill(id, content, force = false) {
  const panel = byId(id);
  if (force || !panel.querySelector("button:hover, select:focus, :focus-visible")) panel.replaceChildren(...[content].flat());
}

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
export const short = (number) => compact.format(Number(number ?? 0));
export const whole = (number) => Number(number ?? 0).toLocaleString("en");

export const entryTexts = (key) => (key.entries ?? []).map(({ key, value }) => `${key}=${value}`);
export const keyText = (key) => [key.domain, ...entryTexts(key)].join(" ");

// The server's clock, as of its last answer.
export const server = { now: Date.now() };

export function distance(time) {
  const seconds = Math.round(Math.abs(Date.parse(time) - server.now) / 1000);
  const [size, unit] = [[86_400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.round(seconds / size)} ${unit}`;
}
