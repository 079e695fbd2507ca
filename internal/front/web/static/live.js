// A live page's own address also streams its content, drawn by the same templates.

const edited = new WeakSet();

// A form that is open or has been typed in stays as its reader saw it, with the revision that it was drawn at.
const isHeld = (node) => edited.has(node) || node.matches?.("details[open]:has(form), [data-own]");

export function follow(content) {
  const connection = document.getElementById("connection");
  let source;
  const warn = (message) => {
    if (connection.textContent !== message) connection.textContent = message;
  };
  const connect = () => {
    source?.close();
    // A browser keeps only six connections to a server, so tabs out of sight give theirs up.
    if (document.hidden) return;
    source = new EventSource(location.pathname + location.search);
    source.onmessage = (event) => {
      const next = document.createElement("template");
      next.innerHTML = JSON.parse(event.data);
      patchChildren(content, next.content);
      document.dispatchEvent(new Event("patched"));
      warn("");
    };
    source.onerror = () =>
      warn(source.readyState === EventSource.CLOSED ? "This page is no longer live. Reload it to go on." : "The server cannot be reached, so this page may be out of date. Trying again…");
    source.addEventListener("fault", () => warn("The store cannot be read, so this page may be out of date. Trying again…"));
    source.addEventListener("gone", () => location.reload());
  };
  content.addEventListener("input", ({ target }) => target.type !== "checkbox" && edited.add(target.form));
  document.addEventListener("visibilitychange", connect);
  connect();
}

// patchChildren changes only what differs, so that focus, typing, ticks and open panels all stay.
function patchChildren(parent, wanted) {
  const key = (node) => `${node.nodeName}#${node.getAttribute?.("id") ?? ""}`;
  let rest = [...parent.childNodes];
  for (const next of [...wanted.childNodes]) {
    let at = rest.findIndex((node) => key(node) === key(next));
    // Only an id is worth dropping other nodes for: white space would match almost anywhere.
    if (at > 0 && !next.getAttribute?.("id")) at = -1;
    if (at < 0) {
      parent.insertBefore(next, rest[0] ?? null);
      continue;
    }
    for (const dropped of rest.slice(0, at)) drop(dropped);
    patch(rest[at], next);
    rest = rest.slice(at + 1);
  }
  for (const dropped of rest) drop(dropped);
}

function drop(node) {
  if (!isHeld(node)) node.remove();
}

function patch(node, wanted) {
  if (isHeld(node)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.data !== wanted.data) node.data = wanted.data;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  patchChildren(node, wanted);
}
