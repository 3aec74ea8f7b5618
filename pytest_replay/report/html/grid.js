// Searching, filtering and moving through the grid.

let matches = []; // the links that pass the filters, in the grid's order
let revealRow; // shows enough rows for one of those to be among them

if (byId("tests")) {
  const FIRST_ROWS = 12;
  const MORE_ROWS = 200;
  const [search, more] = ["search", "more"].map(byId);
  const chips = all(".chips button");
  const grid = document.querySelector(".grid");
  const everyRow = [...grid.tBodies[0].rows].map((row) => ({
    row,
    entries: all("a", row).map((link) => ({
      link,
      column: link.parentElement.cellIndex,
      status: link.dataset.status,
      words: link.dataset.words.toLowerCase(),
    })),
  }));
  const number = (count) => count.toLocaleString("en");
  const mostRows = () => Math.max(FIRST_ROWS, parseInt(address.view.get("rows")) || 0);
  const verdicts = () => chips.map((chip) => chip.value).filter((name) => address.view.getAll("verdict").includes(name));
  let column = 0; // the chosen candidate's
  let rows = everyRow; // its tests, with its entries alone, and its worst first
  let found = []; // the rows that pass the filters

  const narrow = () => {
    column = chosenCandidate();
    for (const { row } of everyRow) row.hidden = true;
    rows = everyRow
      .map(({ row, entries }) => ({ row, entries: entries.filter((entry) => !column || entry.column === column) }))
      .filter(({ entries }) => entries.length);
    if (column) rows.sort((a, b) => a.entries[0].link.dataset.rank - b.entries[0].link.dataset.rank);
    for (const { row } of rows) grid.tBodies[0].append(row);
    grid.classList.toggle("several", !column);
  };

  const drawFilters = () => {
    const typed = address.view.get("q") ?? "";
    if (search.value !== typed) search.value = typed;
    const entries = rows.flatMap((row) => row.entries);
    for (const chip of chips) {
      const count = entries.filter((entry) => entry.status === chip.value).length;
      const isPressed = verdicts().includes(chip.value);
      chip.setAttribute("aria-pressed", isPressed);
      chip.querySelector("b").textContent = number(count);
      chip.hidden = !count && !isPressed && chip !== document.activeElement;
    }
  };

  const drawRows = () => {
    const [terms, statuses, most] = [search.value.toLowerCase().split(/\s+/), verdicts(), mostRows()];
    const passes = (entry) =>
      (!statuses.length || statuses.includes(entry.status)) && terms.every((term) => entry.words.includes(term));
    [found, matches] = [[], []];
    for (const { row, entries } of rows) {
      const passing = entries.filter(passes);
      matches.push(...passing.map((entry) => entry.link));
      if (passing.length) found.push(row);
      row.hidden = !passing.length || found.length > most;
    }
  };

  const drawCount = () => {
    const shown = Math.min(found.length, mostRows());
    let text = `${number(rows.length)} ${rows.length === 1 ? "test" : "tests"}`;
    if (found.length < rows.length) text = `${number(found.length)} of ${text} match${found.length === 1 ? "es" : ""}`;
    if (shown < found.length) text += `; showing ${number(shown)}, the worst first`;
    byId("count").textContent = found.length ? text : "No test matches.";
    more.hidden = shown === found.length;
    more.textContent = `Show ${number(Math.min(found.length - shown, MORE_ROWS))} more`;
  };

  address.watch(() => {
    if (column !== chosenCandidate()) narrow();
    drawFilters();
    drawRows();
    drawCount();
  });
  revealRow = (link) => {
    const needed = found.indexOf(link.closest("tr")) + 1;
    if (needed > mostRows()) address.change({ rows: needed });
  };

  search.addEventListener("input", () => address.change({ q: search.value, rows: "" }));
  for (const chip of chips) {
    chip.addEventListener("click", () => {
      const others = verdicts().filter((name) => name !== chip.value);
      address.change({ verdict: verdicts().includes(chip.value) ? others : [...others, chip.value], rows: "" });
    });
  }
  const firstLink = (row) => row.querySelector("td:not([hidden]) a");
  more.addEventListener("click", () => {
    const first = mostRows();
    address.change({ rows: first + MORE_ROWS });
    firstLink(found[first]).focus();
  });

  grid.addEventListener("click", (event) => {
    const name = event.target.closest("tbody th");
    if (name && !grid.matches(".several") && getSelection().isCollapsed) {
      event.stopPropagation(); // the link's click is the one that counts
      firstLink(name.parentElement).click();
    }
  });
  grid.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step || isTyping(event) || !event.target.matches("a")) return;
    const { cellIndex } = event.target.parentElement;
    const links = rows.flatMap(({ row }) => (row.hidden ? [] : all("a", row.cells[cellIndex])));
    links[links.indexOf(event.target) + step]?.focus();
    event.preventDefault();
  });
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || isTyping(event) || document.querySelector("dialog").open) return;
    search.focus();
    event.preventDefault();
  });
}
