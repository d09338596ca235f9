// Fills the panel about the selected note, and the tooltip about the one under the pointer.

const LISTED_AT_FIRST = 12;
const FOLDED_FROM = 460; // pixels; a longer text would push the lists of links out of sight

function states(node) {
  const marks = [node.status, ...node.marks].map((state) => make("span", `dot ${state}`, words[state]));
  const projects = node.projects.filter(Boolean).map((name) => make("span", "", name));
  return fill(make("small", "states"), [...marks, ...projects].flatMap((part) => [part, " "]));
}

function tooltip(node) {
  const place = sharesTitle(node) ? [make("p", "place", node.id)] : [];
  return [make("h2", "", node.title), ...place, states(node), make("p", "summary", node.summary)];
}

function noteButton(node, remark = "") {
  const remarks = [sharesTitle(node) && node.id, remark].filter(Boolean).join(" · ");
  return button(`dot ${node.status}`, () => choose(node), node.title, make("small", "", remarks));
}

// Returns a heading and a list of notes, or nothing if there are none. Each entry is a note and any remark.
function section(name, entries) {
  if (!entries.length) return [];
  const items = (some) => some.map((entry) => make("li", "", noteButton(...entry)));
  const list = fill(make("ul", name), items(entries.slice(0, LISTED_AT_FIRST)));
  const showAll = button("plain", () => {
    showAll.remove();
    fill(list, items(entries.slice(LISTED_AT_FIRST))).children[LISTED_AT_FIRST].firstChild.focus();
  }, words.show_all);
  const heading = make("h3", "", `${words[name]} (${entries.length.toLocaleString()})`);
  return entries.length > LISTED_AT_FIRST ? [heading, list, showAll] : [heading, list];
}

function relations(node) {
  const ends = (found, end) => found.map((link) => [link[end]]);
  const depending = dependents(node).map(({ source, target }) => [
    source,
    target === node ? "" : filled(words.through, target),
  ]);
  const nothing = isTopic(node) ? [make("h3", "", words.dependents), make("p", "none", words.no_dependents)] : [];
  return [
    ...(depending.length ? section("dependents", depending) : nothing),
    ...section("dependencies", ends(node.outgoing.filter(isDependency), "target")),
    ...section("linked_from", ends(node.incoming.filter((link) => !isDependency(link)), "source")),
    ...section("links_to", ends(node.outgoing.filter((link) => !isDependency(link)), "target")),
  ];
}

function whereItIs(node) {
  const place = make("p", "place", make("span", "", node.id));
  if (node.file) {
    const href = `obsidian://open?path=${encodeURIComponent(node.file)}`;
    place.append(Object.assign(make("a", "", words.open), { href }));
  }
  return place;
}

function successorLine({ successor }) {
  if (!successor) return null;
  const named = typeof successor === "string" ? successor : noteButton(successor);
  return make("p", "successor", `${words.successor} `, named);
}

function foldText(text) {
  const unfold = button("plain", () => {
    text.classList.remove("folded");
    unfold.remove();
    element("about").focus();
  }, words.whole_note);
  text.classList.add("folded");
  text.after(unfold);
}

// Shows a note in the open panel. If a `query` found it by more than its title, its words are marked and in view.
function showDetails(node, query) {
  const about = element("about");
  const term = query?.terms.find((term) => !term.test(node.title));
  const pattern = term && query.any;
  const text = noteText(node, pattern);
  const tags = node.tags.flatMap((tag) => [button("", () => filterByTag(tag), `#${tag}`), " "]);
  const parts = [whereItIs(node), fill(states(node), tags), successorLine(node), text, propertyList(node, pattern)];
  element("title").textContent = node.title;
  about.replaceChildren(...parts.filter((part) => part?.hasChildNodes()), ...relations(node));
  about.scrollTop = 0;
  const match = term && [...about.querySelectorAll("mark")].find((mark) => term.test(mark.textContent));
  if (match) match.scrollIntoView({ block: "center" });
  else if (text.offsetHeight > FOLDED_FROM) foldText(text);
}
