// The page's data. The sentences are unpacked when they are first needed.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const count = (number) => number.toLocaleString("en");
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const [packedIndex, ...packedParts] = byId("packed").textContent.split(" ");

function element(name, attributes, ...children) {
  const isDrawn = ["svg", "path", "circle", "text"].includes(name);
  const made = isDrawn ? document.createElementNS("http://www.w3.org/2000/svg", name) : document.createElement(name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...children);
  return made;
}

function unpack(packed) {
  const binary = atob(packed);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"))).text();
}

const indexLoaded = unpack(packedIndex).then(JSON.parse);
let sentencesLoaded;

// A line is the code of a sentence's label and then its text, in which a mark is \x01 reason \x02 words \x03.
function loadSentences() {
  sentencesLoaded ??= Promise.all([indexLoaded, ...packedParts.map(unpack)]).then(([index, ...parts]) => {
    const whole = parts.join("");
    return {
      ...index,
      lines: whole.split("\n"),
      texts: whole.replace(/\x01\d+\x02|\x03/g, "").split("\n").map((line) => line.slice(1)),
      reviewOf: index.sentences.flatMap((size, review) => Array(size).fill(review)),
    };
  });
  return sentencesLoaded;
}
