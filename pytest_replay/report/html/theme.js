// The theme switch. Until it is used, the page follows the system.
{
  const button = byId("theme");
  const system = matchMedia("(prefers-color-scheme: dark)");
  const chosen = () => ["light", "dark"].find((theme) => theme === address.view.get("theme"));
  const isDark = () => (chosen() ? chosen() === "dark" : system.matches);
  const draw = () => {
    document.documentElement.dataset.theme = chosen() ?? "system";
    button.textContent = isDark() ? "Light" : "Dark";
    button.setAttribute("aria-label", `${button.textContent} theme`);
  };
  button.addEventListener("click", () => address.change({ theme: isDark() ? "light" : "dark" }));
  system.addEventListener("change", draw);
  address.watch(draw);
}
