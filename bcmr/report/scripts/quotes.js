// Draws a sentence with its marks, and shows a mark's reason.
const LABELS = ["negative", "neutral", "positive"];

// The part of the text from `start` to `end`, with the hits in it set off.
function withHits(text, start, end, hits) {
  const nodes = [];
  for (const hit of hits) {
    const [from, to] = [Math.max(hit.index, start), Math.min(hit.index + hit[0].length, end)];
    if (from >= to) continue;
    nodes.push(text.slice(start, from), element("strong", {}, text.slice(from, to)));
    start = to;
  }
  return [...nodes, text.slice(start, end)];
}

function drawQuote(store, sentence, finder) {
  const [line, text, review] = [store.lines[sentence], store.texts[sentence], store.reviewOf[sentence]];
  const hits = finder ? [...text.matchAll(finder)] : [];
  const first = text.length > data.longestQuote ? Math.max((hits[0]?.index ?? 0) - data.longestQuote / 2, 0) : 0;
  const last = first + data.longestQuote;
  const quote = element("q", {}, first ? "…" : "");
  let done = 0;
  for (const [, reason, marked, plain] of line.slice(1).matchAll(/\x01(\d+)\x02([^\x03]*)\x03|([^\x01]+)/g)) {
    const start = Math.max(done, first);
    done += (marked ?? plain).length;
    if (start >= Math.min(done, last)) continue;
    const nodes = withHits(text, start, Math.min(done, last), hits);
    const [isPraise, title] = store.reasons[reason] ?? [];
    quote.append(...(reason ? [element("mark", { class: isPraise ? "pro" : "con", title }, ...nodes)] : nodes));
  }
  quote.append(done > last ? "…" : "");
  const named = store.sources.flatMap(({ label, codes, values }) => (values[codes[review]] ? label + values[codes[review]] : []));
  const source = element("small", {}, [...named, `row ${store.rows[review]}`].join(" · "));
  return withButtons(element("li", { class: LABELS[line[0]] }, quote, " ", source));
}

function withButtons(part) {
  for (const mark of part.querySelectorAll("mark[title]")) Object.assign(mark, { tabIndex: 0, role: "button" });
  return part;
}

function showReason(mark) {
  const shown = document.querySelector(".reason");
  const wasThis = shown?.parentNode === mark.closest("li") && shown.textContent === mark.title;
  shown?.remove();
  if (!wasThis) mark.closest("li").append(element("div", { class: "reason", role: "status" }, mark.title));
}
