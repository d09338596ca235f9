// Decides which notes are drawn, and has the worker in layout.js arrange them.

const GLOBAL = " "; // in the project filter; no project has this name

const topics = nodes.filter(isTopic);
const isMixed = topics.length > 0 && topics.length < nodes.length;
const foldedTags = new Map([...new Set(nodes.flatMap((node) => node.tags))].map((tag) => [tag, folded(tag)]));

// Each filter is a menu with a test. An empty value lets every note pass.
const FILTERS = {
  scope: (node) => isTopic(node),
  status: (node, status) => node.status === status || node.marks.includes(status),
  // As in Obsidian, a tag includes those nested under it.
  tag: (node, tag) => node.tags.some((own) => `${foldedTags.get(own)}/`.startsWith(`${tag}/`)),
  project: (node, project) => node.projects.some((name) => (name || GLOBAL) === project),
};
const menus = Object.keys(FILTERS).map(element);

const firstValue = (menu) => (menu.id === "scope" && isMixed ? "topics" : "");
const hides = (menu, node) => menu.value !== "" && !FILTERS[menu.id](node, menu.value);
const menusInUse = () => menus.filter((menu) => menu.value !== firstValue(menu));
const isSettling = () => element("stage").getAttribute("aria-busy") === "true";

const layoutCode = [element("library").textContent, ";\n", element("layout").textContent];
const layout = new Worker(URL.createObjectURL(new Blob(layoutCode, { type: "text/javascript" })));
let round = 0; // counts arrangements, so that places for an earlier one are dropped
let arrangedWidth; // of the window, at the last arrangement

function offer(id, values, label) {
  const choices = [...new Set(values)].sort(new Intl.Collator(document.documentElement.lang).compare);
  for (const value of choices) element(id).add(new Option(label(value), value));
  element(id).hidden = choices.length === 0;
}

function fillMenus() {
  const withParents = (tag) => tag.split("/").map((_, depth, parts) => parts.slice(0, depth + 1).join("/"));
  // A tag is offered as one of the notes spells it.
  const spelled = new Map([...foldedTags.keys()].flatMap(withParents).filter(Boolean).map((tag) => [folded(tag), tag]));
  const projects = topics.flatMap((node) => node.projects);
  element("scope").hidden = !isMixed;
  offer("status", topics.flatMap((node) => [node.status, ...node.marks]), (status) => words[status]);
  offer("tag", spelled.keys(), (tag) => `#${spelled.get(tag)}`);
  offer("project", projects.some(Boolean) ? projects.map((name) => name || GLOBAL) : [], (project) =>
    project === GLOBAL ? words.no_project : project,
  );
  element("show-filters").hidden = menus.every((menu) => menu.hidden);
}

// Takes the marks that no note or link has out of the legend.
function trimLegend() {
  const used = new Set([...nodes.flatMap((node) => [node.status, ...node.marks]), ...links.map((link) => link.kind)]);
  if (used.has("depends")) used.add("dependent");
  for (const key of element("legend").querySelectorAll(".dot:not(.chosen), .line")) {
    key.hidden = !used.has(key.classList[1]);
  }
}

// Says how many notes are drawn, which filters are in use, and what to do if there is nothing to see.
function describeView() {
  const inUse = menusInUse();
  for (const menu of menus) menu.classList.toggle("in-use", inUse.includes(menu));
  element("show-filters").classList.toggle("in-use", inUse.length > 0);
  element("clear").hidden = element("clear-empty").hidden = inUse.length === 0;
  element("count").textContent = filled(words.count, { notes: view.nodes.length, links: view.links.length });
  element("empty").hidden = view.nodes.length > 0;
  element("legend").hidden = element("zoom").hidden = view.nodes.length === 0;
  element("why-empty").replaceChildren(withCode(nodes.length ? words.none_pass : words.no_notes, "`"));
  element("hint").hidden = topics.length > 0 || nodes.length === 0;
  element("hint").replaceChildren(withCode(words.no_topics, "`"));
}

// Draws the notes that pass the filters, in a new layout.
function arrange() {
  const set = menus.filter((menu) => menu.value);
  for (const node of nodes) node.shown = !set.some((menu) => hides(menu, node));
  view.nodes = nodes.filter((node) => node.shown);
  view.nodes.forEach((node, index) => (node.index = index));
  view.links = links.filter((link) => link.source.shown && link.target.shown);
  describeView();
  arrangedWidth = innerWidth;
  layout.postMessage({
    round: ++round,
    nodes: view.nodes.map(({ x, y }) => ({ x, y })),
    links: view.links.map(({ source, target }) => ({ source: source.index, target: target.index })),
    small: isSmall(),
    shape: element("stage").parentNode.clientWidth / element("stage").parentNode.clientHeight || 1,
  });
  element("stage").setAttribute("aria-busy", true);
  following = WHOLE;
  repaint();
}

layout.onmessage = ({ data }) => {
  if (data.round !== round) return;
  const { selected } = view;
  const before = selected && { x: selected.x, y: selected.y };
  for (const node of view.nodes) {
    if (node === dragged) continue;
    node.x = data.places[2 * node.index];
    node.y = data.places[2 * node.index + 1];
  }
  if (selected && isSettling()) {
    // Once the user has moved the view, the selected note keeps its place on the screen.
    if (following) showSelected();
    else moveTo(view.transform.translate(before.x - selected.x || 0, before.y - selected.y || 0));
  } else {
    follow(following);
  }
  // The layout also moves after a drag, which is not announced.
  if (data.settled) element("stage").setAttribute("aria-busy", false);
  element("progress").value = data.progress;
  repaint();
};

function filtersChanged() {
  arrange();
  select(view.selected?.shown ? view.selected : null);
  saveAddress("replaceState");
}

function clearFilters() {
  for (const menu of menus) menu.value = firstValue(menu);
  filtersChanged();
  element("nodes").focus(); // the button has gone
}

function filterByTag(tag) {
  element("tag").value = folded(tag);
  filtersChanged();
  element("about").focus(); // the panel is filled anew
}

// Turns off the filters that hide a note.
function reveal(node) {
  for (const menu of menus.filter((menu) => hides(menu, node))) menu.value = "";
  arrange();
}

for (const menu of menus) menu.onchange = filtersChanged;
element("clear").onclick = element("clear-empty").onclick = clearFilters;
element("show-filters").onclick = ({ currentTarget: toggle }) => {
  toggle.setAttribute("aria-expanded", toggle.getAttribute("aria-expanded") === "false");
};
