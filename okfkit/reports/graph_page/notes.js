// Loads the notes and their links, and answers questions about them.

const CODE_MARK = "\x02"; // stands before and after inline code in a note's text

const { root, kinds, words, variants, nodes, links: triples } = JSON.parse(element("data").textContent);
const links = triples.map(([from, to, kind]) => ({ source: nodes[from], target: nodes[to], kind: kinds[kind] }));

nodes.forEach((node, number) => {
  const stale = node.staleFrom * 1000 <= Date.now();
  Object.assign(node, { number, x: NaN, y: NaN, incoming: [], outgoing: [] });
  if (typeof node.successor === "number") node.successor = nodes[node.successor]; // else the name of a missing note
  node.marks = [stale && "stale", node.conflict && "conflict"].filter(Boolean);
  if (node.file === undefined) node.file = `${root}${node.id}.md`;
});
for (const link of links) {
  link.source.outgoing.push(link);
  link.target.incoming.push(link);
}
for (const node of nodes) node.size = Math.min(5 + 1.5 * Math.sqrt(node.incoming.length), 18);

// The large notes get their labels first. The first edges are dependencies, then those that give the graph its shape.
const weight = ({ kind, source, target }) => (kind === "depends" ? 0 : source.size * target.size);
nodes.sort((a, b) => b.incoming.length - a.incoming.length);
links.sort((a, b) => weight(a) - weight(b));

const isTopic = (node) => node.status !== "note";
const isDependency = (link) => link.kind === "depends";
const titleCounts = d3.rollup(nodes, (same) => same.length, (node) => node.title);
const sharesTitle = (node) => titleCounts.get(node.title) > 1;

// Returns a note's description, properties and text. They are parsed on first use, so that the graph shows sooner.
let contents;
function contentOf(node) {
  if (!contents) {
    contents = JSON.parse(element("contents").textContent);
    element("contents").remove();
  }
  return contents[node.number];
}

// Returns a link for each note that depends on `node`, however indirectly. The nearest come first.
function dependents(node) {
  const found = new Map([[node, null]]);
  for (const reached of found.keys()) {
    for (const link of reached.incoming.filter(isDependency)) {
      if (!found.has(link.source)) found.set(link.source, link);
    }
  }
  return [...found.values()].slice(1);
}

// Returns what to light up for a note: itself, its neighbours, and the ends of any `further` links.
function surroundings(node, further = []) {
  const around = [...new Set([...further, ...node.incoming, ...node.outgoing])];
  return { nodes: new Set([node, ...around.flatMap((link) => [link.source, link.target])]), links: around };
}
