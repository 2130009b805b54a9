// For manual.py: opens each page in a frame, at each width, and lists what a reader would miss.

const overflows = box => box.scrollWidth > box.clientWidth + 1;
const brief = box => box.textContent.trim().slice(0, 60);

function faultsOfContent(view, root) {
  const all = selector => [...view.document.querySelectorAll(`article ${selector}`)];
  // MathJax draws a command that it does not know in red, and reports no error.
  const wrong = 'mjx-merror, [style*="color: red"]';
  const drawn = math => math.querySelector("mjx-math") && !math.querySelector(wrong);
  const requests = view.performance.getEntriesByType("resource").map(request => request.name);
  const named = [...view.document.querySelectorAll("[src]")].map(part => part.src);
  return [
    ...[...requests, ...named].filter(url => !url.startsWith(root) && !url.startsWith("data:"))
      .map(url => `request ${url}`),
    ...all("img").filter(image => !image.naturalWidth).map(image => `picture ${image.src}`),
    ...all(".math").filter(math => !drawn(math)).map(math => `formula ${brief(math)}`),
  ];
}

// Whether a line ends in the middle of a word. A name's parts, as in BetaBinomial, count as words.
function splitsAWord(heading) {
  const page = heading.ownerDocument, range = page.createRange();
  const walker = page.createTreeWalker(heading, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    for (const word of walker.currentNode.data.matchAll(/[A-Z]?[a-z]+/g)) {
      range.setStart(walker.currentNode, word.index);
      range.setEnd(walker.currentNode, word.index + word[0].length);
      if (new Set([...range.getClientRects()].map(line => line.top)).size > 1) return true;
    }
  }
  return false;
}

function faultsOfLayout(view, width) {
  const all = selector => [...view.document.querySelectorAll(`article ${selector}`)];
  const edge = view.document.querySelector("article").getBoundingClientRect().right + 1;
  const cut = box => overflows(box) || box.getBoundingClientRect().right > edge;
  // On a phone, printed columns and long formulas may scroll, since wrapping would scramble them.
  const phone = width < 600;
  const suspects = {
    code: all(phone ? "pre:not(.columns)" : "pre"),
    table: all("table"),
    formula: phone ? [] : all("div.math, div.math mjx-container"),
    signature: all("dt"),
  };
  return [
    ...Object.entries(suspects).flatMap(([kind, boxes]) =>
      boxes.filter(cut).map(box => `${kind} is cut off at ${width}: ${brief(box)}`)),
    ...all(":is(h1, h2, h3)").filter(box => cut(box) || splitsAWord(box))
      .map(box => `heading breaks badly at ${width}: ${brief(box)}`),
    ...[view.document.documentElement, ...view.document.querySelectorAll(".bd-article-container")]
      .filter(overflows).map(() => `page is too wide at ${width}`),
  ];
}

async function survey({ pages, widths, root }) {
  const frame = document.querySelector("iframe"), found = [];
  for (const page of pages) {
    await new Promise(loaded => Object.assign(frame, { onload: loaded, src: page }));
    const view = frame.contentWindow;
    await view.MathJax?.startup?.promise;
    view.document.querySelectorAll("article details").forEach(hint => (hint.open = true));
    const faults = faultsOfContent(view, root);
    for (const width of widths) {
      frame.width = width;
      view.dispatchEvent(new Event("resize")); // the browser's own comes only when it paints
      faults.push(...faultsOfLayout(view, width));
    }
    found.push(faults);
  }
  document.getElementById("found").textContent = JSON.stringify(found);
}
