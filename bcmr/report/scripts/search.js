// Finds the sentences that hold every word asked for.
const RESULTS_AT_FIRST = 20;
const LETTER = "[\\p{L}\\p{N}\\p{M}]";
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/u;

function patternOf(term) {
  const words = term.replace(/\*+$/, "").replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  const pattern = words.replace(/['’]/g, "['’]").replace(/\s+/g, "[\\s-]+");
  if (UNSPACED.test(term)) return pattern;
  return `(?<!${LETTER})${pattern}${term.endsWith("*") ? `${LETTER}*` : `(?!${LETTER})`}`;
}

async function showResults({ search, label, within, shown }) {
  const terms = [...search.matchAll(/["“]([^"”]+)["”]?|[^\s"“”]+/g)].map(([word, quoted]) => (quoted ?? word).trim());
  const patterns = terms.filter((term) => /[^*]/.test(term)).map(patternOf);
  const isAsked = patterns.length > 0 || label !== "" || within !== "";
  const store = isAsked || sentencesLoaded ? await loadSentences() : null;
  const tests = patterns.map((pattern) => new RegExp(pattern, "iu"));
  const found = [];
  for (let sentence = 0; isAsked && sentence < store.reviewOf.length; sentence++) {
    if (label !== "" && store.lines[sentence][0] !== label) continue;
    if (within !== "" && store.groupOf[store.reviewOf[sentence]] !== +within) continue;
    if (tests.every((test) => test.test(store.texts[sentence]))) found.push(sentence);
  }
  const finder = patterns.length ? new RegExp(patterns.join("|"), "giu") : null;
  byId("found").textContent = isAsked ? `${count(found.length)} sentence${found.length === 1 ? "" : "s"} found` : "";
  byId("results").replaceChildren(...found.slice(0, shown).map((sentence) => drawQuote(store, sentence, finder)));
  byId("more").hidden = found.length <= shown;
}
