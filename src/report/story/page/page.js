// The search. Its words are kept in the address, so that a search can be linked to and gone back from.
const ROWS_AT_A_TIME = 200;
const [filter, results, rows, shown, more, index] = ["filter", "results", "rows", "shown", "more", "index"].map((id) =>
  document.getElementById(id),
);
let unpacked;
let found = [];

// Each line has a topic, a step, a time, what happened, a subject and an aside, with tabs between them.
async function unpack() {
  const bytes = Uint8Array.from(atob(index.content.textContent), (char) => char.charCodeAt(0));
  const text = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
  return text.split("\n").slice(0, -1);
}

// The index names files from the project, or else from the home folder.
function asIndexed(word) {
  const { project, home } = index.dataset;
  if (project && word.startsWith(`${project}/`)) return word.slice(project.length + 1);
  return home && word.startsWith(`${home}/`) ? `~${word.slice(home.length)}` : word;
}

function testFor(word) {
  const [, first, last = first] = word.match(/^step:(\d+)(?:-(\d+))?$/) ?? [];
  if (first) {
    return (line) => {
      const step = parseInt(line.slice(line.indexOf("\t") + 1));
      return step >= Number(first) && step <= Number(last);
    };
  }
  if (word.startsWith("is:")) return (line) => line.startsWith(word.slice(3));
  const literal = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const pattern = new RegExp(`${literal(word)}|${literal(asIndexed(word))}`, "i");
  return (line) => pattern.test(line.slice(line.indexOf("\t")));
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function row(line) {
  const [topic, step, time, what, subject, aside] = line.split("\t");
  const href = document.getElementById(`step-${step}`) ? `#step-${step}` : `#q=step:${step}`;
  const link = element("a", { href }, step === "0" ? "between steps" : `step ${step}`);
  const small = element("small", {}, [aside, time && `at ${time}`].filter(Boolean).join("; "), " ", link);
  const body = element("span", {}, element("code", {}, subject), " ", small);
  return element("li", { className: topic }, element("mark", {}, what), body);
}

function showMore() {
  rows.append(...found.slice(rows.children.length, rows.children.length + ROWS_AT_A_TIME).map(row));
  const rest = found.length - rows.children.length;
  more.hidden = rest === 0;
  more.textContent = `${rest.toLocaleString("en")} more are not listed yet. Show the next`;
}

async function search() {
  const query = filter.value;
  const words = query.split(/\s+/).filter(Boolean);
  results.hidden = words.length === 0;
  document.querySelector("main").hidden = words.length > 0;
  if (words.length === 0) return;
  shown.value = "Searching…";
  const lines = await (unpacked ??= unpack());
  if (query !== filter.value) return;
  const tests = words.map(testFor);
  found = lines.filter((line) => tests.every((test) => test(line)));
  shown.value = `${found.length.toLocaleString("en")} of ${lines.length.toLocaleString("en")} rows have “${query.trim()}”`;
  rows.replaceChildren();
  showMore();
  scrollTo(0, 0);
}

function follow() {
  const address = location.hash.slice(1);
  filter.value = new URLSearchParams(address).get("q") ?? "";
  search();
  const target = document.getElementById(address);
  if (target instanceof HTMLDetailsElement) target.open = true;
  target?.scrollIntoView();
}

filter.addEventListener("input", () => {
  // One entry in the history for each search, and not for each key.
  const change = location.hash.startsWith("#q=") ? "replaceState" : "pushState";
  history[change](null, "", `#q=${encodeURIComponent(filter.value)}`);
  search();
});
filter.addEventListener("focus", () => (unpacked ??= unpack()));
more.addEventListener("click", showMore);
addEventListener("hashchange", follow);

// On paper nothing can be opened later.
let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details:not([open])")];
  for (const details of folded) details.open = true;
});
addEventListener("afterprint", () => {
  for (const details of folded) details.open = false;
});
follow();
