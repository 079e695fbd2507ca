// Reviewing by keyboard: Enter accepts, a few letters choose a label, and the side arrows skip and undo.

const shownMatches = 8;

export function setUpReview(form) {
  const fields = [...form.querySelectorAll("input[list], textarea")];
  const press = (action) => form.querySelector(`button[value=${action}]`)?.click();
  for (const input of form.querySelectorAll("input[list]")) offerLabels(input);
  document.addEventListener("keydown", (event) => {
    const { key, target } = event;
    const at = fields.indexOf(target);
    if (event.altKey || event.ctrlKey || event.metaKey || event.shiftKey || event.isComposing) return;
    const action = { ArrowLeft: "undo", ArrowRight: "skip" }[key];
    if (action && (at < 0 ? !target.matches("input, select, .table") : !target.value)) press(action);
    if (key !== "Enter" || at < 0) return;
    event.preventDefault();
    // A field with a label to accept needs no visit unless another has been changed.
    const next = fields[at + 1];
    if (next && (target.value || !form.querySelector(".said"))) next.focus();
    else press("save");
  });
}

// rank is lower for a better match, and -1 for none: the whole label, its start, its words' initials, their starts, and any part.
function rank(label, typed) {
  const plain = (text) => text.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, " ").trim();
  const [whole, sought] = [plain(label), plain(typed)];
  const words = whole.split(" ");
  return [
    label === typed, whole === sought, whole.startsWith(sought), words.map((word) => word[0]).join("").startsWith(sought),
    sought.split(" ").every((part) => words.some((word) => word.startsWith(part))), whole.includes(sought),
  ].indexOf(true);
}

// offerLabels stands in for the browser's own list, in which Enter would not take the first match.
function offerLabels(input) {
  const labels = [...input.list.options].map((option) => ({ label: option.value, meaning: option.textContent }));
  const list = Object.assign(document.createElement("ul"), { id: `${input.id}-matches`, className: "matches", role: "listbox", ariaLabel: "Labels" });
  input.removeAttribute("list");
  input.setAttribute("aria-controls", list.id);
  Object.assign(input, { role: "combobox", ariaAutoComplete: "list" }).after(list);
  // In a list of labels, the one after the last comma is being typed.
  const settled = () => ("many" in input.dataset ? input.value.slice(0, input.value.lastIndexOf(",") + 1) : "");
  let matches = [];
  let chosen = -1;
  const choose = (index) => {
    chosen = index;
    [...list.children].forEach((option, i) => (option.ariaSelected = i === chosen));
    input.setAttribute("aria-activedescendant", list.children[chosen]?.id ?? "");
  };
  const take = (index) => (input.value = settled() + matches[index].label);
  const filter = () => {
    const typed = input.value.slice(settled().length).trim();
    matches = labels.map((each) => ({ ...each, rank: rank(each.label, typed) })).filter((each) => each.rank >= 0);
    matches = typed ? matches.sort((a, b) => a.rank - b.rank).slice(0, shownMatches) : labels.slice(0, labels.length > shownMatches ? 0 : shownMatches);
    list.replaceChildren(...matches.map(({ label, meaning }, i) => {
      const option = Object.assign(document.createElement("li"), { id: `${list.id}-${i}`, role: "option", textContent: label, onclick: () => (take(i), input.focus()) });
      if (meaning) option.append(Object.assign(document.createElement("span"), { className: "under", textContent: meaning }));
      return option;
    }));
    list.hidden = !(input.ariaExpanded = matches.length > 0);
    choose(typed && matches.length ? 0 : -1);
  };
  input.addEventListener("input", filter);
  input.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && matches.length) {
      event.preventDefault();
      choose((chosen + step + matches.length) % matches.length);
    }
    if (chosen >= 0 && (event.key === "Enter" || (event.key === "," && "many" in input.dataset))) take(chosen);
  });
  input.form.addEventListener("submit", () => chosen >= 0 && take(chosen));
  filter();
}
