// Keeps a page live by fetching it again and patching what differs. Every page works without this.

const page = document.getElementById("page");
const message = document.getElementById("message");
const offlineBanner = document.getElementById("lost");

const hiddenRefreshSeconds = 15;
const requestTimeout = 10_000;

let refreshTimer, messageTimer;
let latestRequest = 0;
let lastResponseTime = new Date();

// The client owns these attributes, so a patch preserves them.
const clientAttributes = new Set(["open", "aria-busy", "aria-invalid"]);

// A form's fields hide its properties, so one named "id" rules out node.id.
const getNodeKey = (node) => node.nodeName + (node.getAttribute?.("id") ?? "");

// patchNode updates node to equal target with minimal moves, so that focus and typing survive.
function patchNode(node, target) {
  if (node.nodeName === "OUTPUT" || node.isEqualNode(target)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    node.nodeValue = target.nodeValue;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...target.getAttributeNames()])) {
    const value = target.getAttribute(name);
    if (clientAttributes.has(name) || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  patchChildren(node, [...target.childNodes]);
}

function patchChildren(node, target) {
  const unmatched = Map.groupBy(node.childNodes, getNodeKey);
  const pairs = target.map((child) => [unmatched.get(getNodeKey(child))?.shift(), child]);
  for (const left of unmatched.values()) left.forEach((child) => child.remove());
  let next = node.firstChild;
  for (const [old, child] of pairs) {
    // Moving a node takes the focus from it, so the others move around that one.
    if (old && (old === next || old.contains(document.activeElement))) next = old.nextSibling;
    else node.insertBefore(old ?? child, next);
    if (old) patchNode(old, child);
  }
}

function applyPage(html) {
  const parsed = new DOMParser().parseFromString(html, "text/html");
  const parsedPage = parsed.getElementById("page");
  if (parsedPage.dataset.version !== page.dataset.version) return location.reload();
  parsed.querySelectorAll("noscript").forEach((fallback) => fallback.replaceChildren());
  document.title = parsed.title;
  patchNode(page, parsedPage);
  const text = parsed.getElementById("message").textContent;
  if (text) showMessage(text);
}

function showMessage(text, failed = false) {
  message.textContent = text;
  message.hidden = false;
  message.classList.toggle("bad", failed);
  clearTimeout(messageTimer);
  messageTimer = setTimeout(() => (message.hidden = true), failed ? 15_000 : 3000 + 60 * text.length);
}

async function refreshPage(headers = { "Tellwatt-Update": "1" }) {
  const request = ++latestRequest;
  clearTimeout(refreshTimer);
  try {
    const response = await fetch(location.href, { headers, signal: AbortSignal.timeout(requestTimeout) });
    const html = await response.text();
    if (request !== latestRequest) return;
    if (response.redirected || response.status === 404) return location.reload();
    if (!response.ok) throw new Error(response.statusText);
    applyPage(html);
    lastResponseTime = new Date();
    offlineBanner.hidden = true;
  } catch {
    if (request !== latestRequest) return;
    const text = `tellwatt does not respond. This page is from ${lastResponseTime.toLocaleTimeString()}.`;
    if (offlineBanner.hidden) Object.assign(offlineBanner, { textContent: text, hidden: false });
  }
  scheduleRefresh();
}

function scheduleRefresh() {
  const refreshSeconds = Number(page.dataset.refresh);
  if (refreshSeconds > 0) refreshTimer = setTimeout(refreshPage, 1000 * (document.hidden ? hiddenRefreshSeconds : refreshSeconds));
}

function applyFilter(form) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value !== ""));
  history.replaceState(null, "", query.size > 0 ? `?${query}` : location.pathname);
  refreshPage();
}

// submitForm posts a form in the background, so that a rejection preserves the input.
async function submitForm(form, button) {
  const fields = new FormData(form, button);
  const response = await fetch(button.getAttribute("formaction") ?? form.getAttribute("action"), {
    method: "POST",
    headers: { "Tellwatt-Script": "1" },
    body: form.enctype === "multipart/form-data" ? fields : new URLSearchParams(fields),
  });
  const text = await response.text();
  if (!response.ok) return showFormError(form, text, response.headers.get("Tellwatt-Field"));
  const next = response.headers.get("Location");
  if (next && next !== location.pathname + location.search) return location.assign(next);
  if (next) await refreshPage({});
  else applyPage(text);
  form.reset();
  form.closest(".confirm")?.removeAttribute("open");
  if (!next) revealElement(document.querySelector(".copy"));
}

// revealElement expands the sections around an element, scrolls to it and focuses it.
function revealElement(element) {
  for (let node = element; node; node = node.parentElement) if (node.matches("details")) node.open = true;
  element?.scrollIntoView({ block: "center" });
  element?.focus();
}

// invalidField is null, or the name and index of the field that the message is about.
function showFormError(form, text, invalidField) {
  if (invalidField) {
    const [name, index] = invalidField.split(" ");
    const field = form.querySelectorAll(`[name="${name}"]`)[index];
    const label = field?.parentElement.querySelector("span, legend")?.firstChild.textContent ?? name;
    text = `${label.trim().replace(" (optional)", "")}: ${text}`;
    field?.setAttribute("aria-invalid", "true");
    revealElement(field);
  }
  const output = form.querySelector("output");
  if (!output) return showMessage(text, true);
  output.value = text;
  output.scrollIntoView({ block: "nearest" });
}

document.addEventListener("submit", async (event) => {
  event.preventDefault();
  const { target: form, submitter: button } = event;
  if (form.method === "get") return applyFilter(form);
  if (button.ariaBusy) return;
  button.ariaBusy = "true";
  form.querySelector("[aria-invalid]")?.removeAttribute("aria-invalid");
  await submitForm(form, button).catch(() => showFormError(form, "tellwatt does not respond."));
  button.ariaBusy = null;
});

document.addEventListener("input", ({ target }) => target.form?.method === "get" && applyFilter(target.form));
document.addEventListener("visibilitychange", () => !document.hidden && page.dataset.refresh > 0 && refreshPage());
document.addEventListener("keydown", (event) => {
  const search = document.querySelector("[type=search]");
  if (event.key !== "/" || !search || event.target.matches("input, select")) return;
  event.preventDefault();
  search.focus();
});
// The browser cannot report an invalid field while it is in a collapsed section.
document.addEventListener("invalid", ({ target }) => target.closest("details")?.setAttribute("open", ""), true);
document.addEventListener("click", ({ target }) => {
  if (!target.matches(".copy")) return;
  // navigator.clipboard is undefined over plain HTTP, which is usual on a LAN.
  getSelection().selectAllChildren(document.querySelector(".secret"));
  showMessage(document.execCommand("copy") ? "Copied." : "The text is selected. Copy it with the keyboard.");
});
message.addEventListener("click", () => (message.hidden = true));

if (!message.hidden) showMessage(message.textContent);
scheduleRefresh();
