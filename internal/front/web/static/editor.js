// The job form: inserting columns, the preview, and the list of output fields.

export function setUpEditor(form) {
  const { prompt } = form.elements;
  for (const chip of form.querySelectorAll("[data-insert]")) {
    chip.addEventListener("click", () => {
      prompt.setRangeText(`{${chip.dataset.insert}}`, prompt.selectionStart, prompt.selectionEnd, "end");
      prompt.focus();
      prompt.dispatchEvent(new Event("input", { bubbles: true }));
    });
  }
  setUpPreview(form);
  setUpFields(document.getElementById("output-fields"), document.getElementById("add-field"));
}

function setUpPreview(form) {
  const { prompt, system, dataset } = form.elements;
  const part = (name) => document.getElementById(`preview-${name}`);
  let timer, request;
  // The server renders it, so that what is shown is what will be sent.
  const render = async () => {
    request?.abort();
    const { signal } = (request = new AbortController());
    let reply = {};
    try {
      const body = JSON.stringify({ prompt_template: prompt.value, system_prompt: system.value, row: Math.trunc(part("row").value) });
      if (prompt.value) reply = await (await fetch(`/api/v1/datasets/${dataset.value}/preview`, { method: "POST", body, signal })).json();
    } catch {
      reply = { error: { message: "The server cannot be reached." } };
    }
    if (signal.aborted) return;
    const fault = reply.error?.message ?? "";
    if (part("fault").textContent !== fault) part("fault").textContent = fault;
    if (fault) return;
    part("prompt").textContent = reply.prompt ?? "";
    part("system").textContent = reply.system ? `System prompt: ${reply.system}` : "";
  };
  for (const input of [prompt, system, part("row")]) {
    input.addEventListener("input", () => {
      clearTimeout(timer);
      timer = setTimeout(render, 200);
    });
  }
  render();
}

function setUpFields(list, add) {
  const blank = list.firstElementChild.cloneNode(true);
  add.addEventListener("click", () => {
    const field = list.appendChild(blank.cloneNode(true));
    for (const input of field.querySelectorAll("input, textarea")) input.value = "";
    field.querySelector("select").selectedIndex = 0;
    field.querySelector("input").focus();
  });
  list.addEventListener("click", (event) => {
    const field = event.target.closest("[data-remove-field]")?.parentElement;
    if (!field) return;
    field.remove();
    add.focus();
    list.dispatchEvent(new Event("input", { bubbles: true }));
  });
  list.addEventListener("change", async ({ target }) => {
    if (!target.matches("[data-choices]") || !target.files[0]) return;
    const box = target.closest(".output-field").querySelector("textarea");
    box.value = await target.files[0].text();
    box.dispatchEvent(new Event("input", { bubbles: true }));
  });
}
