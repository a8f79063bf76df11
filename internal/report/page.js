"use strict";

// The template escaped this text, and the page's policy lets nothing in it run.
function expand(bundle) {
  const collapsed = bundle.querySelector("noscript");
  if (collapsed) {
    collapsed.outerHTML = collapsed.textContent;
  }
}

document.addEventListener("toggle", ({ target }) => {
  if (!target.open) {
    return;
  }
  if (target.matches(".bundle")) {
    expand(target);
  } else if (!target.querySelector(".bundle[open]:not([hidden])")) {
    target.querySelector(".bundle:not([hidden])")?.setAttribute("open", "");
  }
}, true);

const entities = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&#34;": '"', "&#39;": "'", "&#43;": "+" };

function bundleText(bundle) {
  const markup = bundle.querySelector("noscript")?.textContent ?? bundle.querySelector("tbody").innerHTML;
  const table = markup.replace(/<thead>.*?<\/thead>|<[^>]*>/g, " ").replace(/&[#\w]+;/g, (entity) => entities[entity] ?? entity);
  return `${bundle.querySelector("summary").textContent} ${table}`.toLowerCase();
}

const packages = [...document.querySelectorAll(".package")].map((element) => ({ element }));

function index(pkg) {
  pkg.text ??= [...pkg.element.querySelectorAll(":scope > summary, .findings li, h3 code")]
    .map((part) => part.textContent).join(" ").toLowerCase();
  pkg.bundles ??= [...pkg.element.querySelectorAll(".bundle")].map((element) => ({ element, text: bundleText(element) }));
}

// A little at a time, so that the page stays responsive and the first search is quick.
function indexFrom(next) {
  for (const until = performance.now() + 20; next < packages.length && performance.now() < until; next++) {
    index(packages[next]);
  }
  if (next < packages.length) {
    setTimeout(indexFrom, 0, next);
  }
}

const search = document.getElementById("search");

function filter() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const shown = new Map();
  for (const pkg of packages) {
    index(pkg);
    const wanted = words.filter((word) => !pkg.text.includes(word));
    let matches = wanted.length === 0;
    for (const bundle of pkg.bundles) {
      const match = wanted.every((word) => bundle.text.includes(word));
      bundle.element.hidden = !match;
      matches ||= match;
    }
    pkg.element.hidden = !matches;
    if (matches) {
      shown.set(pkg.element.dataset.name, pkg.element);
    }
  }
  const searching = words.length > 0;
  for (const mention of document.querySelectorAll("[data-package]")) {
    mention.hidden = searching && !shown.has(mention.dataset.package);
  }
  for (const section of document.querySelectorAll("#attention, #offline, #changes")) {
    section.hidden = searching && !section.querySelector("[data-package]:not([hidden])");
  }
  if (searching && shown.size === 1) {
    shown.values().next().value.open = true;
  }
  document.getElementById("matches").textContent = searching ? `${shown.size} of ${packages.length} packages` : "";
}

function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  if (target?.matches(".package")) {
    target.open = true;
  }
}

search.hidden = false;
search.addEventListener("input", filter);
document.addEventListener("click", ({ target }) => reveal(target.closest("a")?.hash ?? ""));
window.addEventListener("hashchange", () => reveal(location.hash));
reveal(location.hash);
setTimeout(indexFrom, 0, 0);
