// Choosing one of several candidates, which hides whatever is marked as another's.

const choices = all(".overview a");
// From 1, as the grid's columns are. 0 is all of them, as is a name that this report lacks.
const chosenCandidate = () => choices.findIndex((link) => link.dataset.name === address.view.get("candidate")) + 1;

if (choices.length) {
  const select = byId("candidate");
  const parts = all("[data-candidate]");
  const choose = (number) => address.change({ candidate: choices[number - 1]?.dataset.name, rows: "" });

  for (const [index, link] of choices.entries()) {
    link.addEventListener("click", (event) => {
      event.preventDefault(); // the link is for a reader with scripts off
      choose(chosenCandidate() === index + 1 ? 0 : index + 1);
    });
  }
  select?.addEventListener("change", () => {
    const { top } = select.getBoundingClientRect();
    choose(select.selectedIndex);
    scrollBy(0, select.getBoundingClientRect().top - top); // cards above it have come or gone
  });
  address.watch(() => {
    const chosen = chosenCandidate();
    for (const part of parts) part.hidden = chosen > 0 && Number(part.dataset.candidate) !== chosen;
    for (const [index, link] of choices.entries()) link.setAttribute("aria-current", index + 1 === chosen);
    if (select) select.selectedIndex = chosen;
  });
}
