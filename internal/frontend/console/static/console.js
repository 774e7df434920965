// Fetches the views that the server draws, keeps them current, and sends their forms.
import { localise } from "./time.js";

// A key or a tap that comes this soon after a card appears was meant for what was there before.
const settleMillis = 500;
const pollMillis = 1000;
const toastMillis = 8000;

const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const app = one("#app");
const here = () => location.pathname + location.search;

// The only markup that enters the page is what the server's templates drew.
const trusted = globalThis.trustedTypes?.createPolicy("view", { createHTML: (html) => html });
function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = trusted?.createHTML(html) ?? html;
  for (const region of all("[data-live]", template.content)) drawn.set(region, region.outerHTML);
  localise(template.content);
  return template.content;
}

const drawn = new WeakMap(); // each live region's markup, as the server sent it
let visit = 0; // counts pages, so that a late answer cannot land on a later one
let version = "";
let busy = false;
let settling, fading;

async function ask(path, { headers, ...options } = {}) {
  const token = localStorage.token;
  const response = await fetch(path, { ...options, headers: { ...headers, Authorization: `Bearer ${token}` } }).catch(() => {
    one("#offline").hidden = false;
    throw new Error("writ did not answer. Check how things stand before you try again.");
  });
  one("#offline").hidden = true;
  if (response.ok) return response;
  const answer = await response.json().catch(() => ({ detail: `writ answered ${response.status}.` }));
  if (response.status === 401 && token === localStorage.token) signOut("This sign-in has ended.");
  throw Object.assign(new Error(answer.detail), answer);
}

function signOut(why = "") {
  localStorage.removeItem("token");
  visit++;
  app.replaceChildren();
  one("#signed-out").hidden = false;
  one("#signed-out .problem").textContent = why;
}

function toast(message) {
  one("#toast").textContent = localStorage.token ? message : "";
  clearTimeout(fading);
  fading = setTimeout(() => one("#toast").replaceChildren(), toastMillis);
}

function settle() {
  delete app.dataset.settled;
  clearTimeout(settling);
  settling = setTimeout(() => (app.dataset.settled = ""), settleMillis);
}
const steady = () => !busy && "settled" in app.dataset;
const typedIn = (root) => all("input:not([type=checkbox]), textarea", root).filter((field) => field.value !== field.defaultValue);

// Pages

async function show(address = here()) {
  const mine = ++visit;
  clearTimeout(settling);
  delete app.dataset.settled;
  try {
    const response = await ask("/console/view" + address);
    const page = parse(await response.text());
    if (mine !== visit) return;
    version = response.headers.get("Writ-Version");
    app.replaceChildren(page);
    one("#signed-out").hidden = true;
    document.title = one("[data-title]").dataset.title;
    const first = matchMedia("(pointer: fine)").matches && !location.search && one("[data-first]");
    (first || one("main", app)).focus({ preventScroll: true });
  } catch (error) {
    toast(error.message);
  } finally {
    if (mine === visit) settle();
  }
}

async function go(address) {
  if (address !== here()) history.pushState(null, "", address);
  await show();
  scrollTo(0, 0);
}

// Draws the same card again, with what was typed into it.
async function reload() {
  const typed = typedIn(one("#card"));
  await show(one("#card").dataset.address);
  for (const { form, name, value } of typed) {
    const field = document.getElementById(form.id)?.elements[name];
    if (field) field.value = value;
  }
}

async function refresh() {
  const mine = visit;
  const card = one("#card");
  const response = await ask("/console/view" + (card?.dataset.address || here()), { headers: { "Writ-Seen": version || "none" } });
  if (response.status === 204) return;
  const page = parse(await response.text());
  if (mine !== visit || !steady()) return;
  if (!app.firstChild) return show();
  version = response.headers.get("Writ-Version");
  document.title = one("[data-title]", page).dataset.title;
  for (const fresh of all("[data-live]", page)) update(one(`[data-live="${fresh.dataset.live}"]`), fresh);

  // A card that can be decided is never replaced: it is marked, and takes no decision until the person reloads it.
  if (!card || card.dataset.state === (one("#card", page)?.dataset.state ?? card.dataset.state)) return;
  if (!one("[data-decides], details[open]", card)) return show();
  one(".stale", card).hidden = false;
  for (const button of all("form button:not([type=button])", card)) button.disabled = true;
}

function update(region, fresh) {
  if (!region || drawn.get(region) === drawn.get(fresh)) return;
  if (one("details[open]", region) || (region.contains(getSelection().anchorNode) && !getSelection().isCollapsed)) {
    version = ""; // it is being read, so it waits
    return;
  }
  const focused = region.contains(document.activeElement) && document.activeElement;
  const name = (element) => element.href ?? element.form?.action ?? element.id;
  const scrolled = region.scrollTop;
  region.replaceWith(fresh);
  fresh.scrollTop = scrolled;
  if (focused) all("a, button, summary", fresh).find((element) => name(element) === name(focused))?.focus({ preventScroll: true });
}

// A slow server is asked less often.
async function watch() {
  const start = performance.now();
  if (localStorage.token && steady()) await refresh().catch(() => {}); // ask has said what there is to say
  setTimeout(watch, Math.min(Math.max(pollMillis, 5 * (performance.now() - start)), 10 * pollMillis));
}

// Forms

function complain(form, message) {
  one(".problem", form)?.remove();
  const problem = Object.assign(document.createElement("p"), { className: "problem", role: "alert", textContent: message });
  form.prepend(problem);
}

function query(form) {
  const given = [...new FormData(form)].filter(([, value]) => value);
  return new URLSearchParams(given.map(([name, value]) => [name, form.elements[name].type === "datetime-local" ? new Date(value).toISOString() : value]));
}

document.addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target;
  const action = form.getAttribute("action");
  if (form.getAttribute("method") === "get") return go(`${action}?${query(form)}`);
  if (busy || (form.closest("[data-decides]") && !steady())) return;
  busy = true;
  app.ariaBusy = "true";
  try {
    const response = await ask("/console/do/" + action, { method: "POST", body: new URLSearchParams(new FormData(form, event.submitter)) });
    const { detail, next } = await response.json();
    await (next ? go(next) : show());
    toast(detail);
  } catch (error) {
    complain(form, error.message);
    if (error.retype) {
      one("[data-retype]", form).hidden = false;
      form.elements.confirm.focus();
    }
  } finally {
    busy = false;
    app.ariaBusy = "false";
  }
});

// Shows one of a card's forms in place of the others.
function reveal(form) {
  for (const other of form.parentElement.children) other.hidden = other !== form;
  for (const button of all("[aria-expanded]")) button.ariaExpanded = button.getAttribute("aria-controls") === form.id;
  (form.id === "approve" ? one("main", app) : one("textarea, input", form)).focus({ preventScroll: form.id === "approve" });
  settle();
}

document.addEventListener("click", (event) => {
  const target = event.target.closest("a, button");
  if (!target || event.ctrlKey || event.metaKey || event.shiftKey) return;
  if (target.matches("a")) {
    event.preventDefault();
    go(target.pathname + target.search);
  } else if (target.matches("[aria-controls]")) reveal(document.getElementById(target.getAttribute("aria-controls")));
  else if (target.matches("[data-reload]")) reload();
});

document.addEventListener("toggle", async ({ target }) => {
  if (!target.open || !target.dataset.part) return;
  const body = target.lastElementChild;
  try {
    body.replaceChildren(parse(await (await ask("/console/view" + target.dataset.part)).text()));
  } catch (error) {
    complain(body, error.message);
  }
}, true);

// Keys

function step(by) {
  const steps = all("[data-step]");
  const at = steps.findIndex((s) => s === document.activeElement || s.ariaCurrent);
  const next = steps[at < 0 ? 0 : at + by];
  if (next?.matches(".item")) next.click();
  else next?.focus();
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.isComposing) return;
  if (key === "Escape") {
    if (target.form && one("[data-back]", target.form)) one("[data-back]", target.form).click();
    else target.blur();
  } else if (target.matches("input:not([type=checkbox]), textarea, select")) {
    if (key === "Enter" && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      one("button", target.form).click();
    }
  } else if (!event.ctrlKey && !event.metaKey && !event.altKey && !event.repeat) {
    if (key === "j" || key === "k") return step(key === "j" ? 1 : -1);
    const controls = all("[data-key]").filter((control) => control.dataset.key === key && control.checkVisibility());
    if (controls.length !== 1) return;
    event.preventDefault();
    controls[0].click();
  }
});

// Start

async function start() {
  const code = location.hash.slice(1);
  let problem;
  if (code) {
    history.replaceState(null, "", here());
    const answer = await fetch("/console/sign-in", { method: "POST", body: new URLSearchParams({ code }) })
      .then((response) => response.json())
      .catch(() => ({ detail: "writ did not answer." }));
    if (answer.token) localStorage.token = answer.token;
    else problem = answer.detail;
  }
  if (!localStorage.token) return signOut(problem);
  await show();
  if (problem) toast(problem);
}

for (const type of ["keydown", "pointerdown"]) addEventListener(type, () => steady() && toast(""), true);
addEventListener("popstate", start);
addEventListener("storage", start); // another tab signed in or out
addEventListener("focus", () => "settled" in app.dataset && settle()); // the click or key that raised the window
await start();
watch();
