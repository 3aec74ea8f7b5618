// Says so where the address names a test that the report does not have.
{
  const notice = byId("missing");
  const decoded = (text) => {
    try {
      return decodeURIComponent(text);
    } catch {
      return text;
    }
  };
  let target = "";
  address.watch(() => {
    if (target === address.target) return;
    target = address.target;
    notice.hidden = !target || Boolean(entryFor(target) ?? byId(target));
    if (notice.hidden) return;
    notice.querySelector("code").textContent = decoded(target);
    notice.scrollIntoView({ block: "center" });
  });
}
