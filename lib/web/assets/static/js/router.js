// Shows the screen that the address names, and follows the page's own links without a load.

/** @import { Child } from "./dom.js" */
import { byId, fill, h, icon } from "./dom.js";

/**
 * @typedef {object} Visit
 * @property {string} id the part of the path that a pattern's group matched
 * @property {AbortSignal} signal ends when the screen is left
 */
/** @typedef {(visit: Visit) => Child | Child[]} Screen */
/** @typedef {[pattern: RegExp, tab: string, screen: Screen]} Route */

/** @type {Route[]} */
let routes = [];
let visit = new AbortController();

/**
 * @param {string} title
 * @param {{ back?: string, detail?: string }} [more] back is the path of the screen above
 */
export function setHeading(title, { back, detail } = {}) {
  document.title = `${title} · Cortex`;
  fill(
    byId("heading"),
    back && h("a", { class: "icon-button", href: back, "aria-label": "Back" }, icon("back")),
    h("div", back ? "below" : "", h("h1", "", title), detail && h("p", "", detail)),
  );
}

function show() {
  visit.abort();
  visit = new AbortController();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  const [pattern, tab, screen] = routes.find(([path]) => path.test(location.pathname)) ?? routes[0];
  const id = decodeURIComponent(pattern.exec(location.pathname)?.[1] ?? "");
  document.body.dataset.tab = tab;
  const main = byId("main");
  main.replaceChildren();
  fill(main, screen({ id, signal: visit.signal }));
  main.scrollTo(0, 0);
  // On a touch screen the keyboard would cover what one came to read.
  const typing = matchMedia("(pointer: fine)").matches && main.querySelector("textarea");
  (typing || main).focus({ preventScroll: true });
  dispatchEvent(new Event("shown"));
}

/**
 * @param {string} path
 * @param {{ replace?: boolean }} [options]
 */
export function go(path, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", path);
  show();
}

/** @param {MouseEvent} event */
function followLink(event) {
  const link = /** @type {Element} */ (event.target).closest("a");
  const plain = !(event.defaultPrevented || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey);
  if (!link || !plain || link.origin !== location.origin || link.pathname.startsWith("/api/")) return;
  event.preventDefault();
  if (link.hash) byId("main").focus();
  else go(link.pathname + link.search);
}

/** @param {Route[]} table its last route must match any path */
export function startRouter(table) {
  routes = table;
  addEventListener("popstate", show);
  addEventListener("click", followLink);
  show();
}
