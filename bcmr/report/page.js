"use strict";
const byId = (id) => document.getElementById(id);
const patterns = JSON.parse(byId("patterns").textContent);
const sentences = Array.from(byId("sentences").content.children, (item) => ({
  item,
  text: item.querySelector("q").textContent.toLowerCase(),
}));
const PAGE = 20;
let shown = PAGE;

function search() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const label = byId("label").value;
  const found = sentences.filter(
    ({ item, text }) => (!label || item.className === label) && words.every((word) => text.includes(word)),
  );
  byId("found").textContent = `${found.length.toLocaleString("en")} found`;
  byId("results").replaceChildren(...found.slice(0, shown).map(({ item }) => item.cloneNode(true)));
  byId("more").hidden = found.length <= shown;
}

function describe(entry) {
  const [number, weight] = entry.split(":");
  const [text, positive, negative] = patterns[number];
  const pattern = text.replace(/^~(.*)/, "$1 (negated)").replaceAll("~", "").replace("*", "…");
  const counts = `${positive.toLocaleString("en")} times in positive reviews, ${negative.toLocaleString("en")} in negative`;
  return `“${pattern}”: ${counts}; weight ${weight > 0 ? "+" : ""}${weight}`;
}

function showCounts(event) {
  const mark = event.target.closest("mark[data-p]");
  if (!mark || (event.type === "keydown" && event.key !== "Enter")) return;
  document.querySelector(".counts")?.remove();
  const box = document.createElement("div");
  box.className = "counts";
  box.textContent = mark.dataset.p.split(" ").map(describe).join("\n");
  mark.closest("li").append(box);
}

for (const id of ["search", "label"]) {
  byId(id).addEventListener("input", () => {
    shown = PAGE;
    search();
  });
}
byId("more").addEventListener("click", () => {
  shown += 5 * PAGE;
  search();
});
document.addEventListener("click", showCounts);
document.addEventListener("keydown", showCounts);
search();
