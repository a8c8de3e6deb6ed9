// Keeps the page current, and lets commands be copied. The page is complete without it.

const EVERY_MS = 2000;
const GIVE_UP_MS = 8000;

const root = document.documentElement;
const icon = document.querySelector("link[rel=icon]");
const [lost, freshness, announcer] = ["lost", "freshness", "announcer"].map((id) => document.getElementById(id));

let shown = { title: document.title, icon: icon.getAttribute("href"), tag: null };
let heardAt = new Date();
const digestOf = (page) => page.querySelector("[data-digest]")?.dataset.digest;
let firstDigest = digestOf(document);

function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// Changes only what differs, so that focus, selection, scroll and open sections stay as the reader has them.
function morph(node, wanted) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== wanted.nodeValue) node.nodeValue = wanted.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (name !== "open" && !wanted.hasAttribute(name)) node.removeAttribute(name);
  }
  // What has been typed is not an attribute, and stays.
  for (const { name, value } of wanted.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  morphChildren(node, wanted);
}

function morphChildren(parent, wanted) {
  const keyOf = (node) => node.id || node.nodeName;
  const spare = new Map();
  for (const child of parent.childNodes) {
    if (!spare.has(keyOf(child))) spare.set(keyOf(child), []);
    spare.get(keyOf(child)).push(child);
  }
  const children = [...wanted.childNodes].map((model) => {
    const child = spare.get(keyOf(model))?.shift();
    if (child) morph(child, model);
    return child ?? model;
  });
  for (const child of [...spare.values()].flat()) child.remove();

  // A node that is moved loses its focus and the browser's hold on the scroll, so text makes way for elements.
  let next = parent.firstChild;
  for (const child of children) {
    while (next && next !== child && next.nodeType !== Node.ELEMENT_NODE) {
      const text = next;
      next = next.nextSibling;
      text.remove();
    }
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

// An update swaps the digest in the command, which must not let someone approve a plan that they have not read.
// The first plan is remembered, since there may be none for a while between the two.
function noteNewPlan(page) {
  const digest = digestOf(page);
  firstDigest ??= digest;
  root.toggleAttribute("data-replanned", Boolean(digest) && digest !== firstDigest);
}

function show(page, tag) {
  // After an upgrade, the markup may need another style sheet and script.
  if (page.documentElement.dataset.version !== root.dataset.version) return location.reload();
  if (page.title !== shown.title) announcer.textContent = page.querySelector("h1").textContent;
  shown = { title: page.title, icon: page.querySelector("link[rel=icon]").getAttribute("href"), tag };
  noteNewPlan(page);
  const focused = document.activeElement;
  morph(document.querySelector("main"), page.querySelector("main"));
  if (focused !== document.activeElement && focused?.isConnected) focused.focus({ preventScroll: true });
}

function lostContact(how) {
  const advice = "If the agent has stopped, nothing is applied or healed: see “systemctl status noust-agent” on its host.";
  return { title: "Lost contact", words: `Lost contact with the agent${how}. ${advice}` };
}

// Gives what is wrong, or nothing.
async function update() {
  // Not `location.href`, which may hold the viewer token: `fetch` refuses such an address.
  const response = await fetch(location.origin + location.pathname + location.search, {
    headers: shown.tag ? { "If-None-Match": shown.tag } : {},
    signal: AbortSignal.timeout(GIVE_UP_MS),
  });
  if (response.status === 304) return;
  if ([401, 429].includes(response.status)) return { title: "Signed out", words: "A token is needed now: reload to sign in." };
  if ([403, 421].includes(response.status)) return { title: "Not let in", words: "The agent no longer lets this page in: reload to see why." };
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  // A proxy may answer in the agent's place, with an error or a form to sign in.
  if (!page.documentElement.dataset.version) return lostContact(` (HTTP ${response.status})`);
  show(page, response.headers.get("ETag"));
}

function report(trouble) {
  if (!trouble) heardAt = new Date();
  root.dataset.contact = trouble ? "lost" : "kept";
  setText(lost, trouble ? `${trouble.words} What you see is from ${heardAt.toLocaleString()}.` : "");
  setText(freshness, trouble ? "Out of date" : "Up to date");
  document.title = trouble ? `${trouble.title} · noust-agent` : shown.title;
  const href = trouble ? shown.icon.replace(/\w+\.svg$/, "unknown.svg") : shown.icon;
  if (icon.getAttribute("href") !== href) icon.setAttribute("href", href);
}

// Browsers slow the timers of a hidden tab, so coming back to it ends the pause.
function pause() {
  return new Promise((resolve) => {
    setTimeout(resolve, EVERY_MS);
    document.onvisibilitychange = resolve;
  });
}

async function copy(button) {
  const command = button.previousElementSibling;
  getSelection().selectAllChildren(command);
  // Over plain HTTP beyond loopback, only the older way is there.
  const isCopied = await (navigator.clipboard?.writeText(command.textContent) ?? Promise.reject()).then(
    () => true,
    () => document.execCommand("copy"),
  );
  button.textContent = announcer.textContent = isCopied ? "Copied" : "Selected";
  button.onblur = () => (button.textContent = "Copy");
}

document.addEventListener("click", ({ target }) => target.matches(".command button") && copy(target));

report();
for (;;) {
  await pause();
  report(await update().catch(() => lostContact("")));
}
