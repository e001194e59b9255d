// Live updates, previews and confirmations. Every page also works without them.

const REFRESH_INTERVAL_MS = 2000;
const PREVIEW_DEBOUNCE_MS = 200;
const FETCH_TIMEOUT_MS = 10_000;

/** Resolves to `undefined` if the sign-in has expired. */
async function fetchPage(url) {
  const response = await fetch(url, { signal: AbortSignal.timeout(FETCH_TIMEOUT_MS) });
  if (response.redirected) return undefined;
  if (response.status >= 500) throw new Error(`${url} responded with ${response.status}`);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

const listControls = (region) => [...region.querySelectorAll("a, button")];
const getTarget = (control) => control.getAttribute("href") ?? control.form?.getAttribute("action");

/** Whether the user has selected text in `region`, or scrolled a block in it. */
function isBeingRead(region) {
  const selection = getSelection();
  const scrolled = [...region.querySelectorAll(".log, .json")].some((text) => text.scrollTop > 0);
  return scrolled || (!selection.isCollapsed && selection.containsNode(region, true));
}

function replaceRegion(region, replacement) {
  if (region.isEqualNode(replacement)) return;
  const focusedTarget =
    region.contains(document.activeElement) && getTarget(document.activeElement);
  const listMatchingControls = (root) =>
    listControls(root).filter((control) => getTarget(control) === focusedTarget);
  const index = listMatchingControls(region).indexOf(document.activeElement);
  region.replaceWith(replacement);
  listMatchingControls(replacement)[index]?.focus({ preventScroll: true });
}

async function refreshRegions() {
  const page = await fetchPage(location.href);
  if (!page) return location.reload();
  for (const region of document.querySelectorAll("[data-live]")) {
    const replacement = page.getElementById(region.id);
    // A row must not move from under a pointer that is about to click it.
    const isHovered =
      matchMedia("(hover: hover)").matches && region.querySelector("tr :is(a, button):hover");
    if (replacement && !isHovered && !region.matches(":active") && !isBeingRead(region))
      replaceRegion(region, replacement);
  }
}

async function pollForUpdates() {
  const stale = document.getElementById("stale");
  while (document.querySelector("[data-live]")) {
    await new Promise((resolve) => setTimeout(resolve, REFRESH_INTERVAL_MS));
    if (document.hidden) continue;
    stale.hidden = await refreshRegions().then(
      () => true,
      () => false,
    );
  }
}

function enableLivePreview(form) {
  const id = form.dataset.previews;
  const buildUrl = () => `${form.action}?${new URLSearchParams(new FormData(form))}`;
  let timer;
  form.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(async () => {
      const requestedUrl = buildUrl();
      const replacement = (await fetchPage(requestedUrl))?.getElementById(id);
      if (replacement && requestedUrl === buildUrl())
        document.getElementById(id).replaceChildren(...replacement.childNodes);
    }, PREVIEW_DEBOUNCE_MS);
  });
}

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

for (const form of document.querySelectorAll("form[role=search]")) {
  // On a phone, unused filters are collapsed until the search field has focus.
  const others = [...form.querySelectorAll("label:not(.wide) > *")];
  const search = form.querySelector("input[type=search]");
  if (search && others.every((field) => !field.value)) form.classList.add("collapsed");
  search?.addEventListener("focus", () => form.classList.remove("collapsed"));
  // Keeps the URL short enough to share.
  form.addEventListener("formdata", ({ formData }) => {
    for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
  });
}

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key !== "/" || !search || event.target.matches("input, select")) return;
  event.preventDefault();
  search.select();
});

// On a phone, the sections and tabs scroll sideways.
for (const current of document.querySelectorAll("nav [aria-current]")) {
  const bar = current.parentElement;
  bar.scrollLeft = current.offsetLeft - (bar.clientWidth - current.clientWidth) / 2;
}

document.querySelectorAll("form[data-previews]").forEach(enableLivePreview);
pollForUpdates();
