// Pages work without scripts. These add live updates, the preview, and small comforts.
import { keepDraft } from "./draft.js";
import { setUpEditor } from "./editor.js";
import { follow } from "./live.js";
import { setUpReview } from "./review.js";
import { keepTicks } from "./ticks.js";

for (const element of document.querySelectorAll("[data-scripted]")) element.hidden = false;

function setUpTheme(button) {
  const root = document.documentElement;
  const isDark = () => (root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches);
  button.ariaPressed = isDark();
  button.addEventListener("click", () => {
    root.dataset.theme = isDark() ? "light" : "dark";
    button.ariaPressed = isDark();
    localStorage.theme = root.dataset.theme;
  });
}

function setUpMenus() {
  const closeAllBut = (target) => {
    for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(target);
  };
  document.addEventListener("click", (event) => closeAllBut(event.target));
  document.addEventListener("focusin", (event) => closeAllBut(event.target));
  document.addEventListener("keydown", (event) => {
    const menu = event.key === "Escape" && document.querySelector(".menu[open]");
    if (!menu) return;
    menu.open = false;
    menu.querySelector("summary").focus();
  });
}

function setUpDrop(zone) {
  const input = zone.querySelector("input");
  // A browser that is cut off in the middle of an upload shows no reason, so the size is checked first.
  const checkSize = () => input.setCustomValidity([...input.files].reduce((sum, file) => sum + file.size, 0) > Number(input.dataset.limit) ? "This is over the server's limit." : "");
  input.addEventListener("change", checkSize);
  zone.addEventListener("dragover", (event) => {
    event.preventDefault();
    zone.classList.add("over");
  });
  zone.addEventListener("dragleave", () => zone.classList.remove("over"));
  zone.addEventListener("drop", (event) => {
    event.preventDefault();
    zone.classList.remove("over");
    input.files = event.dataTransfer.files;
    checkSize();
    input.form.requestSubmit();
  });
}

function setUpBusy(form) {
  const status = form.querySelector(".hint[role=status]");
  const idle = status.textContent;
  form.addEventListener("submit", () => (status.textContent = form.dataset.busy));
  window.addEventListener("pageshow", () => (status.textContent = idle));
}

// A second press on a slow link must not send the form again.
function sendOnce() {
  let sending = false;
  window.addEventListener("pageshow", () => (sending = false));
  document.addEventListener("submit", (event) => {
    if (sending || event.submitter?.ariaDisabled === "true") return event.preventDefault();
    sending = true;
    // The reader may have stopped the page from loading.
    setTimeout(() => (sending = false), 5000);
  });
}

setUpMenus();
sendOnce();
keepTicks();
for (const [selector, setUp] of [
  ["#theme", setUpTheme], [".drop", setUpDrop], ["[data-busy]", setUpBusy], ["#job", setUpEditor],
  ["[data-draft]", keepDraft], ["[data-review]", setUpReview], ["[data-live]", follow],
]) {
  document.querySelectorAll(selector).forEach((element) => setUp(element));
}
