// What the reader has chosen lives in the browser's history, so that Back and Reload bring it back.
const FIELDS = ["search", "label", "within"].filter(byId);
let state = { search: "", label: "", within: "", shown: RESULTS_AT_FIRST, group: "" };

function change(changes, isNewStep) {
  state = { ...state, ...changes };
  history[isNewStep ? "pushState" : "replaceState"](state, "");
  for (const field of FIELDS) if (byId(field).value !== state[field]) byId(field).value = state[field];
  return Promise.all([showResults(state), "group" in changes && showGroup(state.group)]);
}

function goTo(place, focused = place) {
  place.scrollIntoView();
  focused.focus({ preventScroll: true });
}

async function chooseGroup(group) {
  const left = state.group;
  await change({ group }, true);
  if (group !== "") goTo(byId("group"));
  else document.querySelector(`#group-table [data-group="${left}"]`).focus();
}

async function searchFor({ search, within = "" }) {
  const quoted = search.includes(" ") ? `"${search}"` : search;
  await change({ search: quoted, within, label: "", shown: RESULTS_AT_FIRST }, true);
  goTo(byId("searching"), byId("search"));
}

const ACTIONS = {
  "mark[title]": showReason,
  "[data-group]": (button) => chooseGroup(button.dataset.group),
  "[data-search]": (button) => searchFor(button.dataset),
  "#group-table th": sortGroups,
  "#more": () => change({ shown: state.shown + 5 * RESULTS_AT_FIRST }),
  "#fixes h3 a": (link) => (document.querySelector(link.hash).open = true),
};
addEventListener("click", ({ target }) => {
  for (const [selector, action] of Object.entries(ACTIONS)) if (target.closest(selector)) action(target.closest(selector));
});
addEventListener("keydown", (event) => {
  if (!event.target.matches("mark[title]") || !["Enter", " "].includes(event.key)) return;
  event.preventDefault();
  showReason(event.target);
});
for (const field of FIELDS) {
  byId(field).addEventListener("input", () => change({ [field]: byId(field).value, shown: RESULTS_AT_FIRST }));
}
addEventListener("popstate", () => change(history.state ?? {}));

// A closed part would not print.
let openedToPrint = [];
addEventListener("beforeprint", () => {
  openedToPrint = document.querySelectorAll("details:not([open])");
  for (const part of openedToPrint) part.open = true;
});
addEventListener("afterprint", () => {
  for (const part of openedToPrint) part.open = false;
});

withButtons(document);
drawCharts();
indexLoaded.then(({ groups }) => {
  const options = groups.map(({ name }, number) => new Option(name, number));
  byId("within")?.append(...options.sort((first, second) => first.text.localeCompare(second.text)));
  change(history.state ?? {});
});
