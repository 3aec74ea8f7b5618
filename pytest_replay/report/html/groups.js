// Which groups of "What changed" are open.

const folds = all("details[data-key]");
const keepFolds = () => address.change({ open: folds.filter((fold) => fold.open).map((fold) => fold.dataset.key) });
const groupLinks = (key) => {
  const group = folds.find((fold) => fold.dataset.key === key);
  return group ? all("a", group) : [];
};
const revealInGroup = (link) => {
  for (const fold of folds) fold.open ||= fold.contains(link);
  keepFolds();
};

for (const fold of folds) fold.addEventListener("toggle", keepFolds);
address.watch(() => {
  const keys = address.view.getAll("open");
  for (const fold of folds) fold.open = keys.includes(fold.dataset.key);
});
