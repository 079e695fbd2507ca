// Rows that are ticked for a retry stay so from one page of items to the next.

export function keepTicks() {
  const key = `ticks ${location.pathname}`;
  const ticked = new Set(JSON.parse(sessionStorage.getItem(key) ?? "[]"));
  const show = () => {
    for (const box of document.querySelectorAll("[form=selection]")) box.checked = ticked.has(box.value);
    const count = document.querySelector("#selection output");
    if (count) count.value = ticked.size ? `${ticked.size} selected` : "";
  };
  document.addEventListener("change", ({ target }) => {
    if (!target.matches("[form=selection]")) return;
    ticked[target.checked ? "add" : "delete"](target.value);
    sessionStorage.setItem(key, JSON.stringify([...ticked]));
    show();
  });
  document.addEventListener("formdata", ({ target, formData }) => {
    if (target.id !== "selection") return;
    formData.delete("item");
    for (const item of ticked) formData.append("item", item);
    sessionStorage.setItem(`sent ${key}`, "true");
  }, true);
  // A refusal leads back here with its fault, and keeps the ticks.
  if (sessionStorage.getItem(`sent ${key}`) && !document.getElementById("fault")) {
    ticked.clear();
    sessionStorage.removeItem(key);
  }
  sessionStorage.removeItem(`sent ${key}`);
  document.addEventListener("patched", show);
  show();
}
