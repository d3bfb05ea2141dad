"use strict";
// The page works without this script. With it, the page keeps itself up to date and sends its forms in place,
// so that typing, focus and scrolling are left alone. The server renders everything.

const refreshEvery = 2000, giveUpAfter = 15000, aimingFor = 1000; // milliseconds
const address = location.origin + location.pathname; // without a password, which fetch would refuse
const byId = id => document.getElementById(id);

let formsSent = 0; // tells a refresh that a form has overtaken it
let sending = false;
let aimedAt = -Infinity;

async function load(options) {
  const response = await fetch(address, { ...options, signal: AbortSignal.timeout(giveUpAfter) });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!page.getElementById("now")) throw new Error("status " + response.status);
  return { page, view: response.headers.get("Content-Location") };
}

// sameThing reports whether a node can stand for another. A button never becomes one that does something else.
const sameThing = (a, b) => a.nodeName === b.nodeName && a.id === b.id && (a.nodeName !== "BUTTON" || a.value === b.value);

// morph makes a node like a fresh one, and keeps every descendant that it can.
function morph(node, fresh) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== fresh.nodeValue) node.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue; // the reader opens and closes details
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  const spare = [...node.childNodes];
  const children = [...fresh.childNodes].map(child => {
    const i = spare.findIndex(old => sameThing(old, child));
    if (i < 0) return child;
    morph(spare[i], child);
    return spare.splice(i, 1)[0];
  });
  spare.forEach(old => old.remove());
  // Moving an element would take its focus, so the others move around that one.
  let next = null;
  for (const child of children.reverse()) {
    const inPlace = child.parentNode === node && child.nextSibling === next;
    if (child.contains(document.activeElement)) {
      while (child.nextSibling !== next) node.insertBefore(child.nextSibling, child);
    } else if (!inPlace) {
      node.insertBefore(child, next);
    }
    next = child;
  }
}

function show(page, selector) {
  page.querySelectorAll(selector).forEach(part => morph(byId(part.id), part));
  document.title = page.title;
  showStale("");
}

function showStale(text) {
  byId("stale").textContent = text;
  byId("stale").hidden = !text;
  document.body.classList.toggle("stale", text !== "");
}

async function refresh() {
  // Nothing may move while the pointer is on its way to a button.
  const busy = () => sending || performance.now() - aimedAt < aimingFor;
  const before = formsSent;
  try {
    if (document.hidden || busy()) return;
    const { page } = await load();
    if (formsSent === before && !busy()) show(page, "[data-live]");
  } catch (error) {
    showStale(`This page is out of date: the service is not answering (${error.message}). Still trying.`);
    document.title = "Out of date · Sluice";
  } finally {
    setTimeout(refresh, refreshEvery);
  }
}

async function submit(event) {
  event.preventDefault();
  if (sending) return;
  const form = event.target, body = new URLSearchParams(new FormData(form, event.submitter));
  const action = body.get("do");
  sending = true;
  formsSent++;
  document.body.classList.add("sending");
  try {
    const { page, view } = await load({ method: "POST", body, headers: { "Sluice-Script": "1" } });
    page.querySelectorAll("[autofocus]").forEach(element => element.removeAttribute("autofocus"));
    if (action === "circuit") {
      show(page, "[data-live], #notice");
    } else {
      if (!body.has("q")) byId("q").value = page.getElementById("q").value;
      show(page, "[data-live], #notice, #answer");
      if (view) history.replaceState(null, "", view);
    }
    // If the button that had the focus is gone, the focus stays beside it, and never lands on another action.
    const place = action === "circuit" ? form : byId("verdict");
    // A lookup also takes it from the list, and from the box if that keeps a phone's keyboard over the answer.
    const leftBehind = action === "lookup" && (matchMedia("(pointer: coarse)").matches || !byId("customer").contains(document.activeElement));
    if (place && (leftBehind || document.activeElement === document.body)) {
      place.focus({ preventScroll: true });
    }
    if (action === "lookup") place?.scrollIntoView({ block: "nearest" });
  } catch (error) {
    const banner = Object.assign(document.createElement("p"), { className: "banner bad" });
    banner.textContent = `There was no answer (${error.message}). Check whether it took effect before you try again.`;
    byId("notice").replaceChildren(banner);
  } finally {
    sending = false;
    document.body.classList.remove("sending");
  }
}

document.addEventListener("submit", submit);
document.addEventListener("pointermove", event => {
  if (event.target.closest?.("[data-live] form")) aimedAt = performance.now();
});
document.addEventListener("click", event => {
  if (!event.target.matches(".dismiss")) return;
  event.preventDefault();
  byId("notice").replaceChildren();
});
setTimeout(refresh, refreshEvery);
