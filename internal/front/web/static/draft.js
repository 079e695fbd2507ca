// A draft is saved as it is typed. The browser holds what the server has yet to take, as across a restart.

export async function keepDraft(form) {
  const key = `draft ${location.pathname}`;
  const status = form.querySelector(".hint[role=status]");
  const send = async (body) => {
    const reply = await fetch(location.href, { method: "POST", body: new URLSearchParams(body), keepalive: body.length < 60_000 }).catch(() => null);
    const isSaved = Boolean(reply?.ok) && new URL(reply.url).pathname === location.pathname;
    if (isSaved && localStorage.getItem(key) === body) localStorage.removeItem(key);
    return isSaved;
  };
  let timer;
  const changed = () => {
    const { stamp } = form.elements;
    stamp.value = Math.max(Date.now(), Number(stamp.value) + 1);
    const body = String(new URLSearchParams([...new FormData(form)].filter(([, value]) => typeof value === "string")));
    localStorage.setItem(key, body);
    clearTimeout(timer);
    timer = setTimeout(async () => {
      status.textContent = (await send(body)) ? "The draft is saved. Nothing is sent yet." : "The server cannot be reached. This browser keeps what you type.";
    }, 300);
  };
  form.addEventListener("input", changed);
  form.addEventListener("submit", () => clearTimeout(timer));

  const unsaved = localStorage.getItem(key);
  if (!unsaved) return;
  if (Number(new URLSearchParams(unsaved).get("stamp")) <= Number(form.elements.stamp.value)) localStorage.removeItem(key);
  else if (await send(unsaved)) location.reload();
}
