const PAUSE_MS = 150;
const [text, token, problem, reasons] = ["text", "token", "problem", "reasons"].map((id) => document.getElementById(id));
let timer;
let latest = 0;

async function ask() {
  if (!text.value.trim()) return { results: [] };
  try {
    const headers = { "Content-Type": "application/json" };
    if (token.value) headers.Authorization = `Bearer ${token.value}`;
    const response = await fetch("reasons", { method: "POST", headers, body: JSON.stringify({ texts: [text.value] }) });
    return response.status === 401 ? { error: "Enter this server's token above." } : await response.json();
  } catch {
    return { error: "The server did not answer." };
  }
}

async function show() {
  const mine = ++latest;
  const { results = [], error = "" } = await ask();
  if (mine !== latest) return; // a slow answer must not replace a newer one
  reasons.innerHTML = results.join(""); // the server has escaped the text
  problem.textContent = error;
  problem.hidden = !error;
}

document.addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(show, PAUSE_MS);
});
document.addEventListener("submit", (event) => event.preventDefault());
