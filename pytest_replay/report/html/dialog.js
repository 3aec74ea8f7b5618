// Opens the test that the address names, moves to its neighbours, and returns to the page.
{
  const dialog = document.querySelector("dialog");
  const sheet = byId("sheet");
  const button = (action) => dialog.querySelector(`[data-do=${action}]`);
  let shown; // the grid's link to the open test
  let links = []; // what Next and Previous go through
  let place = 0; // of the open test among those
  let opener = null;
  let folded = false;

  const open = () => {
    const group = groupLinks(address.view.get("in"));
    const isShown = (link) => link.hash === shown.hash;
    links = [group, matches, [...entryLinks.values()]].find((each) => each.some(isShown));
    place = links.findIndex(isShown);
    sheet.innerHTML = byId(shown.hash.slice(1)).textContent; // the report's own markup, in which every text is escaped
    byId("position").textContent = `${place + 1} of ${links.length}${links === group ? " in this group" : ""}`;
    button("previous").disabled = place === 0;
    button("next").disabled = place === links.length - 1;
    if (button("fold")) button("fold").checked = folded;
    dialog.setAttribute("aria-label", sheet.querySelector("header").textContent);
    if (!dialog.open) {
      opener = address.via;
      dialog.showModal();
    }
    sheet.scrollTop = 0;
    sheet.focus();
  };

  const returnFocus = () => {
    if (shown) return;
    const link = opener?.hash === links[place].hash ? opener : links[place];
    if (link.closest(".group")) revealInGroup(link);
    else if (matches.includes(link)) revealRow(link);
    (link.checkVisibility() ? link : opener)?.focus();
  };

  const draw = () => {
    const before = shown;
    shown = entryFor(address.target);
    if (shown === before) return;
    if (shown) return open();
    dialog.close();
    // Later, since going back restores the old scroll position after this.
    if (!address.target || byId(address.target)) setTimeout(returnFocus);
  };

  const move = (step) => {
    if (links[place + step]) address.change({}, links[place + step].hash.slice(1));
  };

  const actions = {
    previous: () => move(-1),
    next: () => move(1),
    close: () => dialog.close(),
    fold: (box) => dialog.classList.toggle("folded", (folded = box.checked)),
    jump: () => {
      const marked = all("tr.departs, tr.counts", sheet);
      const row = marked[(marked.indexOf(sheet.querySelector("tr[tabindex]")) + 1) % marked.length];
      if (!row) return;
      for (const each of marked) if (each !== row) each.removeAttribute("tabindex");
      row.tabIndex = -1;
      row.focus({ preventScroll: true });
      row.scrollIntoView({ block: "center" });
    },
    copy: async (pressed) => {
      const command = pressed.previousElementSibling;
      getSelection().selectAllChildren(command);
      try {
        await navigator.clipboard.writeText(command.textContent);
        pressed.textContent = "Copied";
      } catch {
        pressed.textContent = "Selected"; // a page served over plain HTTP has no clipboard
      }
    },
  };

  document.addEventListener("click", (event) => {
    if (event.target === dialog) dialog.close();
    else actions[event.target.dataset.do]?.(event.target);
  });
  document.addEventListener("keydown", (event) => {
    if (dialog.open && !isTyping(event)) ({ j: actions.next, k: actions.previous, d: actions.jump })[event.key]?.();
  });
  dialog.addEventListener("close", () => {
    if (shown && !dialog.open) address.leaveTest(); // otherwise it was the address that changed
  });
  addEventListener("DOMContentLoaded", () => address.watch(draw)); // the tests come after this script
  // On reaching the fragment, a browser takes the focus back to the body.
  addEventListener("load", () => setTimeout(() => dialog.open && !sheet.matches(":focus-within") && sheet.focus()));
}
