// The table of groups, and the chosen group's own subjects, trend and quotes.
const verdict = (number, words) => element("span", { class: `verdict v${number}` }, words[number]);

function drawGroupSubject(store, reviews, [subject, negative, positive, standing, trend, sentences]) {
  const figures = element("small", {}, ` ${count(negative)} complain (${percent(negative / reviews)},`);
  figures.append(` against ${percent(data.shares[subject])} overall), ${count(positive)} praise`);
  if (standing) figures.append("; ", verdict(standing, data.standings));
  if (trend) figures.append("; ", verdict(trend, data.trends));
  const quotes = sentences.map(([sentence, isPraise]) =>
    Object.assign(drawQuote(store, sentence), { className: isPraise ? "positive" : "negative" }),
  );
  return [element("h4", {}, data.subjects[subject], figures), element("ul", { class: "quotes" }, ...quotes)];
}

async function showGroup(number) {
  const panel = byId("group");
  if (!panel) return;
  panel.hidden = number === "";
  if (panel.hidden) return;
  const store = await loadSentences();
  const { name, reviews, series, subjects } = store.groups[number];
  const [[, negative, , standing, trend], ...others] = subjects;
  const summary = element("p", {}, `${count(negative)} of ${count(reviews)} reviews are negative (${percent(negative / reviews)},`);
  summary.append(` against ${percent(data.shares[0])} overall): `, verdict(standing, data.standings), ".");
  const hasTrend = data.periods?.split > 0;
  if (hasTrend) summary.append(` Since ${data.periods.names[data.periods.split]}: `, verdict(trend, data.trends), ".");
  panel.replaceChildren(
    element("h3", {}, name),
    summary,
    element("button", { class: "link on-screen", "data-search": "", "data-within": number }, "Search its reviews"),
    element("button", { class: "link on-screen", "data-group": "" }, "Close"),
    hasTrend ? element("div", { class: "large" }, largeChart(series)) : "",
    ...others.flatMap((row) => drawGroupSubject(store, reviews, row)),
  );
}

// The first click on a heading puts the worst or the largest first.
function sortGroups(heading) {
  const direction = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.children) other.ariaSort = null;
  heading.ariaSort = direction > 0 ? "ascending" : "descending";
  const body = byId("group-table").tBodies[0];
  const compare = (first, second) =>
    first.dataset.sort
      ? first.dataset.sort - second.dataset.sort
      : first.textContent.localeCompare(second.textContent, undefined, { numeric: true });
  const cell = (row) => row.cells[heading.cellIndex];
  body.append(...[...body.rows].sort((first, second) => direction * compare(cell(first), cell(second))));
}
