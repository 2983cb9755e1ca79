// Keeps a page current, and lets the keyboard drive it. The server draws everything: this fetches a whole page and
// morphs it in, which leaves scrolling, focus and half-typed text where they were.

/** How long a decision is refused after what it would decide has changed under the reader. */
const SETTLING_MS = 500;
/** A redraw is paid for with this many times its length in rest, so that watching a run does not starve it. */
const REST_PER_REDRAW = 25;
/** The rest that may be owed, which lets a few changes in a row all show at once. */
const CREDIT_MS = 300;
const LONGEST_REST_MS = 1000;

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} selector @param {ParentNode} [root] @returns {HTMLElement[]} */
const all = (selector, root = document) => /** @type {HTMLElement[]} */ ([...root.querySelectorAll(selector)]);
/** @param {Event} event */
const targetOf = (event) => /** @type {HTMLElement} */ (event.target);

// Drawing

/** Fields with unsent text, and their forms' versions: a decision goes out under the version that it was begun on. */
const held = new WeakSet();
let drawn = "";
let settling = 0;

/** @returns {HTMLElement | undefined} */
const openItem = () => all("details[data-row][open]")[0];
const decision = () => all("[data-version]", openItem() ?? document)[0]?.dataset.version;

/** @param {string} html @param {boolean} elsewhere It is another page, not a newer state of this one. */
function draw(html, elsewhere) {
  if (html === drawn && !elsewhere) return;
  drawn = html;
  const page = new DOMParser().parseFromString(html, "text/html");
  const app = page.getElementById("app");
  if (!app) return;
  const [before, place] = [decision(), all("details[data-row]").findIndex((item) => item === openItem())];
  document.title = page.title;
  if (elsewhere) {
    byId("app").replaceWith(app);
  } else {
    // Which item is open is the reader's choice. The server's counts only for the first items to arrive.
    const offered = all("details[data-row][open]", app)[0];
    const first = all("details[data-row]").length === 0;
    if (!first) offered?.removeAttribute("open");
    Idiomorph.morph(byId("app"), app, {
      callbacks: {
        beforeNodeMorphed: (node) => !held.has(node),
        beforeAttributeUpdated: (name) => !["open", "aria-busy", "data-refused"].includes(name),
      },
    });
    const items = all("details[data-row]");
    if (offered && place >= 0 && !openItem()) (items[place] ?? items.at(-1))?.setAttribute("open", "");
    if (decision() !== before) settle();
  }
  listen();
  tick();
}

function settle() {
  clearTimeout(settling);
  document.documentElement.dataset.settling = "";
  settling = window.setTimeout(() => delete document.documentElement.dataset.settling, SETTLING_MS);
}

let toasting = 0;

/** @param {string} message @param {boolean} [bad] */
function toast(message, bad = false) {
  Object.assign(byId("toast"), { textContent: message, className: bad ? "bad" : "" });
  clearTimeout(toasting);
  toasting = window.setTimeout(() => (byId("toast").textContent = ""), bad ? 8000 : 2500);
}

// Loading

let [loads, loadedAt] = [0, Date.now()];
let shownPath = location.pathname;

/** Shows the address that the browser is at. Of two loads that overlap, the later wins. */
async function load() {
  const ticket = ++loads;
  loadedAt = Date.now();
  try {
    const response = await fetch(location.href);
    const html = await response.text();
    if (ticket !== loads) return;
    if (response.status === 401) return location.reload();
    const elsewhere = shownPath !== location.pathname;
    shownPath = location.pathname;
    draw(html, elsewhere);
    if (elsewhere) arrive();
  } catch {
    byId("offline").hidden = false;
  }
}

function arrive() {
  scrollTo(0, 0);
  const named = document.getElementById(location.hash.slice(1));
  if (named?.matches("details")) named.setAttribute("open", "");
  named?.scrollIntoView({ block: "nearest" });
  all("[data-focus]")[0]?.focus();
  all(".graph .chosen")[0]?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

/** @param {string} address */
function go(address) {
  if (new URL(address, location.href).href !== location.href) history.pushState(null, "", address);
  return load();
}

let [stale, redrawing, restedAt] = [false, false, 0];

async function changed() {
  stale = true;
  if (redrawing) return;
  redrawing = true;
  while (stale) {
    await new Promise((resume) => setTimeout(resume, restedAt - CREDIT_MS - performance.now()));
    stale = false;
    const began = performance.now();
    await load();
    const owed = Math.max(restedAt - began, 0) + (performance.now() - began) * REST_PER_REDRAW;
    restedAt = began + Math.min(owed, CREDIT_MS + LONGEST_REST_MS);
  }
  redrawing = false;
}

/** @type {EventSource | undefined} */
let stream;

/** A hidden tab does not listen: it would cost redraws, and one of the browser's six connections to this host. */
function listen() {
  const path = document.hidden ? "" : byId("app").dataset.live;
  const address = path ? new URL(path, location.href).href : "";
  if (stream?.url === address) return;
  stream?.close();
  stream = address ? new EventSource(address) : undefined;
  stream?.addEventListener("message", () => {
    byId("offline").hidden = true;
    changed();
  });
  stream?.addEventListener("error", () => {
    byId("offline").hidden = false;
    // The browser retries by itself unless it was refused, and loading the page then says why.
    if (stream?.readyState === EventSource.CLOSED) load();
  });
}

addEventListener("popstate", load);
document.addEventListener("visibilitychange", listen);

document.addEventListener("click", (event) => {
  const opens = targetOf(event).closest("[data-opens]")?.getAttribute("data-opens");
  if (opens) return reveal(byId(opens));
  const address = targetOf(event).closest("a:not([download])")?.getAttribute("href");
  if (!address?.startsWith("/") || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  go(address);
});

/** @param {HTMLElement} element A dialog, or a folded form. */
function reveal(element) {
  if (element instanceof HTMLDialogElement) return element.showModal();
  element.setAttribute("open", "");
  all("textarea, input:not([type=hidden])", element)[0]?.focus();
}

// Forms

document.addEventListener("input", (event) => {
  const field = targetOf(event);
  held.add(field);
  all("input[name=version]", field.closest("form") ?? field).forEach((version) => held.add(version));
});

document.addEventListener("submit", async (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  event.preventDefault();
  const address = event.submitter?.getAttribute("formaction") ?? form.getAttribute("action") ?? "";
  const body = new URLSearchParams([...new FormData(form, event.submitter)].map(([name, value]) => [name, `${value}`]));
  if (form.getAttribute("method") !== "post") {
    all("input", form).forEach((field) => held.delete(field));
    return go(`${address}?${body}`);
  }
  if (form.hasAttribute("aria-busy")) return;
  if ("version" in form.dataset && "settling" in document.documentElement.dataset) {
    return toast("That has only just appeared, so nothing was decided.");
  }
  form.setAttribute("aria-busy", "true");
  try {
    const response = await fetch(address, { method: "POST", body });
    /** @type {{ message?: string, go?: string, error?: string }} */
    const answer = await response.json();
    toast(answer.error ?? answer.message ?? "", !response.ok);
    all(response.ok ? "input, textarea, select" : "input[name=version]", form).forEach((field) => held.delete(field));
    form.toggleAttribute("data-refused", !response.ok);
    if (response.ok) {
      form.reset();
      all("details.editor", form).forEach((editor) => editor.removeAttribute("open"));
      if (!form.matches("[data-again]") && form.contains(document.activeElement)) blur();
    }
    drawn = "";
    await (answer.go ? go(answer.go) : load());
  } catch {
    toast("sluice did not answer, so that may not have been done.", true);
  } finally {
    form.removeAttribute("aria-busy");
  }
});

// Keys

const blur = () => /** @type {HTMLElement | null} */ (document.activeElement)?.blur();

/** @param {number} step */
function move(step) {
  const rows = all("[data-row]");
  const focused = rows.findIndex((row) => row.matches("a:focus"));
  const at = focused >= 0 ? focused : rows.findIndex((row) => row.matches("[open], [aria-current]"));
  const row = rows[at < 0 ? 0 : at + step];
  if (!row) return;
  if (row.matches("details")) row.setAttribute("open", "");
  (row.querySelector("summary") ?? row).focus({ preventScroll: true });
  row.scrollIntoView({ block: "nearest" });
  if (row.dataset.row === "follow") row.click();
}

/** The control that a key stands for: in the open item, else outside every item. @param {string} key */
function control(key) {
  const controls = all("[data-key]").filter((one) => one.dataset.key === key);
  const item = document.activeElement?.matches("a[data-row]") ? undefined : openItem();
  return controls.find((one) => item?.contains(one)) ?? controls.find((one) => !one.closest("[data-row]"));
}

let going = false;

document.addEventListener("keydown", (event) => {
  const target = targetOf(event);
  if (event.isComposing || all("dialog[open]").length > 0) return;
  if (target.matches("input, textarea, select")) {
    if (event.key === "Escape") blur();
    if (event.key === "Enter" && (event.metaKey || event.ctrlKey) && !event.repeat) {
      const form = target.closest("form");
      event.preventDefault();
      form?.requestSubmit(form.querySelector("button[data-sends]"));
    }
    return;
  }
  if (event.metaKey || event.ctrlKey || event.altKey) return;
  const key = going ? `g ${event.key}` : event.key;
  going = key === "g";
  if (key === "j" || key === "k") return move(key === "j" ? 1 : -1);
  // A key that is held down must not decide one item after another.
  const found = event.repeat ? undefined : control(key);
  if (!found) return;
  event.preventDefault();
  if (found.matches("input, textarea")) found.focus();
  else found.click();
});

// Clocks

/** As the server words a duration. @param {number} seconds */
function spell(seconds) {
  const parts = [seconds / 86400, (seconds / 3600) % 24, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const first = parts.findIndex((part) => part > 0);
  const said = parts.map((part, index) => (part > 0 && index <= first + 1 ? part + "dhms"[index] : ""));
  return first < 0 ? "0s" : said.join("");
}

let ticking = 0;

function tick() {
  const clocks = all("time[data-clock]");
  for (const clock of clocks) {
    const passed = (Date.now() - Date.parse(clock.getAttribute("datetime") ?? "")) / 1000;
    const seconds = Math.max(0, clock.dataset.clock === "until" ? -passed : passed);
    const age = seconds < 60 ? "just now" : `${spell(seconds).replace(/(?<=[dhm]).*/, "")} ago`;
    const text = clock.dataset.clock === "ago" ? age : spell(seconds);
    if (clock.textContent !== text) clock.textContent = text;
  }
  clearTimeout(ticking);
  const everySecond = clocks.some((clock) => clock.dataset.clock !== "ago");
  // A process that is killed tells nobody, so a page that shows one at work asks now and then.
  if (stream && Date.now() - loadedAt > 10000 && clocks.some((clock) => clock.dataset.clock === "since")) changed();
  if (clocks.length > 0) ticking = window.setTimeout(tick, everySecond ? 1000 : 30000);
}

arrive();
listen();
tick();
