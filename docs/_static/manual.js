// What a style sheet cannot tell: which tables, formulas and printed columns are too wide.

const LEAST_SCALE = 0.65; // smaller text is harder to read than it is to scroll

function labelCells(table) {
  const heads = [...(table.tHead?.rows ?? [])].map(row => [...row.cells]);
  for (const row of table.querySelectorAll("tbody tr")) {
    // Counted from the right, since a DataFrame leaves out an index cell that repeats.
    [...row.cells].forEach((cell, place) => {
      const above = heads.map(head => head.at(place - row.cells.length)?.textContent.trim());
      const label = above.filter(Boolean).join(" ");
      if (label) cell.dataset.label = label;
      cell.classList.toggle("blank", !cell.textContent.trim());
    });
  }
}

function stackTables(part) {
  for (const table of part.querySelectorAll("table")) {
    table.classList.remove("stacked");
    const room = table.parentElement;
    if (Math.max(table.scrollWidth, room.scrollWidth) > room.clientWidth + 1) {
      labelCells(table);
      table.classList.add("stacked");
    }
  }
}

function shrinkToFit(part) {
  for (const box of part.querySelectorAll("div.math, pre.columns")) {
    box.style.fontSize = "";
    const inner = box.querySelector("mjx-container") ?? box;
    const scale = box.clientWidth / Math.max(inner.scrollWidth, box.scrollWidth);
    if (scale < 1) {
      const size = parseFloat(getComputedStyle(box).fontSize);
      box.style.fontSize = `${size * Math.max(0.96 * scale, LEAST_SCALE)}px`;
    }
  }
}

// A name such as ab_pymc.laboratory.swamping_prior may break after a dot or an underscore.
function allowBreaks(heading) {
  const walker = document.createTreeWalker(heading, NodeFilter.SHOW_TEXT), texts = [];
  while (walker.nextNode()) texts.push(walker.currentNode);
  for (const text of texts) {
    const parts = text.data.split(/(?<=[._/])(?=[a-zA-Z])|(?<=[a-z])(?=[A-Z][a-z])/);
    text.replaceWith(...parts.flatMap((part, at) => at ? [document.createElement("wbr"), part] : part));
  }
}

function fit(part) {
  stackTables(part);
  shrinkToFit(part);
}

// The search fetches each page for an excerpt, which a browser refuses to do from a disk.
if (location.protocol === "file:") DOCUMENTATION_OPTIONS.SHOW_SEARCH_SUMMARY = false;

addEventListener("DOMContentLoaded", () => {
  const article = document.querySelector(".bd-article");
  if (!article) return; // as on the search page
  article.querySelectorAll("h1, h2, h3").forEach(allowBreaks);
  for (const printed of article.querySelectorAll(".cell_output pre, .highlight-console pre")) {
    const aligned = /\S {2,}\S.*\n.*\S {2,}\S/.test(printed.textContent);
    const prose = /^.{130}/m.test(printed.textContent); // too long for any screen, so it must wrap
    printed.classList.toggle("columns", aligned && !prose);
  }
  // Formulas have their width only once they are drawn, and a hint's contents once it opens.
  addEventListener("load", async () => {
    await window.MathJax?.startup?.promise;
    fit(article);
  });
  article.addEventListener("toggle", event => fit(event.target), true);
  addEventListener("resize", () => fit(article));
});
