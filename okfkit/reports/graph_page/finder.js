// Runs the search box and its list of results. With nothing typed, the list has the notes that are drawn.

const RESULTS_AT_ONCE = 30; // more are added as the user nears the end of the list

const box = element("search");
const results = element("results");

let query = null;
let found = [];
let active = 0; // the result that Enter opens

const resultsAreOpen = () => !element("found").hidden;

function resultItem(node, index) {
  const place = node.shown ? node.id : `${words.not_drawn} · ${node.id}`;
  const item = make(
    "li",
    "",
    make("span", `title dot ${node.status}`, marked(node.title, query?.any)),
    make("small", "", marked(place, query?.any)),
    make("span", "snippet", marked(snippet(node, query), query?.any)),
  );
  item.setAttribute("role", "option");
  return Object.assign(item, { id: `result-${index}`, onclick: () => openResult(index) });
}

function listMore() {
  const listed = results.children.length;
  results.append(...found.slice(listed, listed + RESULTS_AT_ONCE).map((node, at) => resultItem(node, listed + at)));
}

function activate(index) {
  results.children[active]?.removeAttribute("aria-selected");
  active = Math.max(0, Math.min(index, found.length - 1));
  if (active >= results.children.length) listMore();
  const item = results.children[active];
  item?.setAttribute("aria-selected", true);
  item?.scrollIntoView({ block: "nearest" });
  box.setAttribute("aria-activedescendant", item?.id ?? "");
}

function showResults(open) {
  element("found").hidden = !open;
  box.setAttribute("aria-expanded", open);
  light();
}

// Searches for what is in the box, and opens the list. A result that was active stays so if the query is the same.
function find({ keepPlace = false } = {}) {
  const last = keepPlace && found[active];
  query = parseQuery(box.value);
  found = query ? search(query) : view.nodes;
  element("matches").textContent = found.length ? filled(words.matches, { count: found.length }) : words.no_match;
  results.replaceChildren();
  showResults(true);
  const index = Math.max(0, found.indexOf(last));
  while (results.children.length < index) listMore();
  activate(index);
}

function openResult(index) {
  active = index;
  showResults(false);
  choose(found[index], query);
}

function typed() {
  find();
  if (!query) showResults(false);
}

function clearSearch() {
  box.value = "";
  typed();
}

// An input method's keys, and the letters that it has not yet turned into words, are not meant for the search.
// Safari ends the composition before it reports the last key, which then has the code 229.
const isComposing = (event) => event.isComposing || event.keyCode === 229;

box.oninput = (event) => isComposing(event) || typed();
box.addEventListener("compositionend", typed);
box.onclick = () => box.value && find({ keepPlace: true });
box.onblur = () => showResults(false);
box.onkeydown = (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1, PageDown: 6, PageUp: -6 }[event.key];
  if (isComposing(event) || !(step || event.key === "Enter")) return;
  event.preventDefault();
  if (!resultsAreOpen()) find({ keepPlace: true });
  else if (step) activate(active + step);
  else if (found.length) openResult(active);
};
element("found").onmousedown = (event) => event.preventDefault(); // the focus stays in the box
results.onscroll = () => results.scrollTop + 2 * results.clientHeight > results.scrollHeight && listMore();
