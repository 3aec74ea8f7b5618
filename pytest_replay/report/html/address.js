"use strict";
// Keeps what the reader chose in the address, as #TARGET?VIEW, and draws the page from it.
// The view is in the fragment because a query would reach the server, and would spoil a signed link to an artifact.

const byId = (id) => document.getElementById(id);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const isTyping = (event) =>
  event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input[type=search], select");
// A link may come back from a chat or a ticket with more of its characters escaped, or fewer.
const plain = (text) => text.replace(/%([0-9a-f]{2})/gi, (_, hex) => String.fromCharCode(parseInt(hex, 16)));

const entryLinks = new Map(all(".entry").map((link) => [plain(link.hash.slice(1)), link]));
// The grid's link to the test that a target names. A target without a candidate stands for the first.
const entryFor = (target) => {
  const name = plain(target);
  return entryLinks.get(name) ?? [...entryLinks].find(([each]) => each.startsWith(`${name}@`))?.[1];
};

const address = {
  target: "", // a test or a section
  view: new URLSearchParams(),
  via: null, // the page's own link that led here, if one did
  drawers: [],

  read() {
    const fragment = location.hash.slice(1);
    const parts = entryLinks.has(plain(fragment)) ? null : fragment.match(/^(.*)\?(\w+=.*)$/);
    this.target = parts ? parts[1] : fragment;
    this.view = new URLSearchParams(parts?.[2]);
  },

  // Never adds a step to the history: only following a link does.
  write(state = history.state ?? {}) {
    const fragment = this.target + (this.view.size ? `?${this.view}` : "");
    try {
      history.replaceState(state, "", location.href.split("#")[0] + (fragment && `#${fragment}`));
    } catch {
      // Browsers limit how often this may be done, which a key held down can reach. The next change catches up.
    }
  },

  // Each value is a text or a list of them. An empty one is taken out of the address.
  change(values, target = this.target) {
    this.target = target;
    for (const [name, value] of Object.entries(values)) {
      this.view.delete(name);
      for (const each of [value].flat()) if (each) this.view.append(name, each);
    }
    this.write();
    for (const draw of this.drawers) draw();
  },

  watch(draw) {
    this.drawers.push(draw);
    draw();
  },

  leaveTest() {
    if (history.state?.overPage) history.back();
    else this.change({ in: "" }, "");
  },
};

{
  let clicked = null;
  document.addEventListener("click", (event) => {
    clicked = event.target.closest("a[href]");
    if (clicked?.hash !== `#${address.target}` || entryFor(address.target)) return;
    event.preventDefault(); // the same section again is no new step
    byId(address.target).scrollIntoView();
  });
  addEventListener("hashchange", () => {
    const { view, target } = address;
    const isNew = history.state === null; // `write` has given a state to every step that Back or Forward can reach
    address.via = isNew && clicked?.hash === location.hash ? clicked : null;
    clicked = null;
    address.read();
    if (address.via) address.view = view;
    if (isNew) address.write({ overPage: !entryFor(target) });
    address.change(address.via ? { in: address.via.closest(".group")?.dataset.key } : {});
  });
  // A browser does not find a section whose name is followed by a view.
  addEventListener("DOMContentLoaded", () => {
    const isFirstVisit = performance.getEntriesByType("navigation")[0]?.type === "navigate";
    if (isFirstVisit && address.target) byId(address.target)?.scrollIntoView();
  });
  document.documentElement.classList.add("js");
  address.read();
  address.write();
}
