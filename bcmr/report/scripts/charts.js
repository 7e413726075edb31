// Draws complaints and praise by period. A period with few reviews is a gap, since one review would make a peak.
const fewestReviews = (reviews) => Math.min(Math.max(Math.max(...reviews) / 20, 10), 50);

function drawChart([reviews, negative, positive], isWhole, width, height) {
  const { names, unit, split } = data.periods;
  const isDrawn = reviews.map((size) => size >= fewestReviews(reviews));
  if (isDrawn.filter(Boolean).length < 2) {
    return element("p", { class: "muted" }, `Too few reviews a ${unit} for a chart.`);
  }
  const [left, right, top, bottom] = [38, width - 6, 22, height - 20];
  const shares = [negative, positive].map((side) => side.map((number, at) => (isDrawn[at] ? number / reviews[at] : 0)));
  const highest = 100 * Math.max(...shares.flat());
  const ceiling = [1, 2, 4, 6, 10, 20, 30, 40, 60, 80, 100].find((round) => round >= highest);
  const x = (at) => (left + ((at + 0.5) * (right - left)) / names.length).toFixed(1);
  const y = (share) => (bottom - ((100 * share) / ceiling) * (bottom - top)).toFixed(1);
  const text = (words, x, y, anchor, more) => element("text", { x, y, "text-anchor": anchor, ...more }, words);
  const legend = isWhole ? ["negative", "positive"] : ["complain", "praise"];
  const label = `Shares of reviews by ${unit}: ${legend.join(" and ")}`;
  const chart = element("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label });
  for (const level of [0, ceiling / 2, ceiling]) {
    chart.append(element("path", { class: "axis", d: `M${left} ${y(level / 100)}H${right}` }));
    chart.append(text(`${level}%`, left - 5, +y(level / 100) + 4, "end"));
  }
  const middle = +x(split - 0.5);
  const centre = (left + right) / 2;
  chart.append(
    element("path", { class: "split", d: `M${middle} ${top - 6}V${bottom}` }),
    text(`since ${names[split]}`, Math.min(Math.max(middle, left + 20), right - 45), 11, "middle"),
    text(`━ ${legend[0]}`, centre, height - 4, "end", { class: "con" }),
    text(`╍ ${legend[1]}`, centre + 8, height - 4, "start", { class: "pro" }),
    text(names[0], left, height - 4, "start"),
    text(names.at(-1), right, height - 4, "end"),
  );
  ["con", "pro"].forEach((side, number) => {
    let steps = "";
    shares[number].forEach((share, at) => {
      if (!isDrawn[at]) return;
      steps += `${isDrawn[at - 1] ? "L" : "M"}${x(at)} ${y(share)}`;
      const isAlone = !isDrawn[at - 1] && !isDrawn[at + 1];
      if (isAlone) chart.append(element("circle", { class: side, cx: x(at), cy: y(share), r: 2.5 }));
    });
    chart.append(element("path", { class: side, d: steps }));
  });
  return chart;
}

const largeChart = (series) => drawChart(series, true, Math.max(Math.min(innerWidth - 40, 640), 300), 200);

function drawCharts() {
  for (const place of document.querySelectorAll("[data-chart]")) {
    const subject = +place.dataset.chart;
    place.replaceChildren(subject ? drawChart(data.series[subject], false, 330, 130) : largeChart(data.series[0]));
  }
}
