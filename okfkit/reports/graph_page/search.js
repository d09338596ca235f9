// Finds the notes that hold every word of a query. Letter case, accents and traditional Chinese forms do not count.

const ENOUGH_MENTIONS = 20; // counting stops here, or one letter would take long
const SNIPPET_BEFORE = 18;
const SNIPPET_AFTER = 90;

const plainForms = new Map([...variants[0]].map((variant, index) => [variant, variants[1][index]]));
const variantsOf = d3.group(plainForms.keys(), (variant) => plainForms.get(variant));

function folded(text) {
  return [...text.normalize("NFKC").toLowerCase()].map((char) => plainForms.get(char) ?? char).join("");
}

// Returns a pattern for a word in all its spellings. Folding the notes instead would take seconds in a large vault.
function spellings(word) {
  const escaped = (char) => char.replace(/[\\^$.*+?()[\]{}|-]/, "\\$&");
  const anyForm = (char) => `[${escaped(char)}${variantsOf.get(char).join("")}]`;
  return [...word].map((char) => (variantsOf.has(char) ? anyForm(char) : escaped(char))).join("");
}

// Returns a query's patterns: `terms` has one for each word, and `any` finds any word. An empty query gives null.
function parseQuery(text) {
  const sources = folded(text).split(/\s+/).filter(Boolean).map(spellings);
  if (!sources.length) return null;
  return {
    terms: sources.map((source) => new RegExp(source, "i")),
    phrase: new RegExp(sources.join("\\s+"), "i"),
    any: new RegExp(`(${sources.join("|")})`, "i"),
  };
}

// Returns the texts of a note that are searched, the most telling first.
function fieldsOf(node) {
  if (!node.fields) {
    const { description, properties, text } = contentOf(node);
    const about = [node.tags.map((tag) => `#${tag}`).join(" "), description];
    const listed = properties.map(([key, values]) => `${propertyName(key)}: ${values.join(", ")}`);
    node.fields = [node.title, [...node.aliases, node.id].join("\f"), [...about, ...listed].join("\f"), text];
  }
  return node.fields;
}

// Returns how well a note matches, from 0 for its very title, or -1 if it lacks a word.
function rank(node, { terms, phrase }) {
  const fields = fieldsOf(node);
  let worst = 0;
  for (const term of terms) {
    const field = fields.findIndex((text) => term.test(text));
    if (field < 0) return -1;
    worst = Math.max(worst, field);
  }
  if (node.title.match(phrase)?.[0] === node.title) return 0;
  const together = terms.length === 1 || phrase.test(fields[worst]);
  return 1 + 2 * worst + (together ? 0 : 1);
}

const mentions = (node, { phrase }) => contentOf(node).text.split(phrase, ENOUGH_MENTIONS + 1).length - 1;

// Returns the matching notes, the best first. Among equals, those that are drawn lead, then those that say it most.
function search(query) {
  const matches = nodes.map((node) => ({ node, rank: rank(node, query) })).filter((match) => match.rank >= 0);
  for (const match of matches) match.mentions = mentions(match.node, query);
  matches.sort((a, b) => a.rank - b.rank || b.node.shown - a.node.shown || b.mentions - a.mentions);
  return matches.map((match) => match.node);
}

// Returns the words around what made a note match, or its summary if the title or path did.
function snippet(node, query) {
  const [title, , ...texts] = fieldsOf(node);
  const term = query?.terms.find((term) => !term.test(title));
  const pattern = term && [query.phrase, term].find((wanted) => texts.some((text) => wanted.test(text)));
  if (!pattern) return node.summary;
  const text = texts.find((text) => pattern.test(text));
  const at = text.search(pattern);
  const blockStart = text.lastIndexOf("\f", at) + 1;
  const start = Math.max(blockStart, at - SNIPPET_BEFORE);
  const part = text.slice(start, at + SNIPPET_AFTER).split("\f")[0].replaceAll(CODE_MARK, "");
  // A cut may fall inside a word, or between the two halves of an emoji.
  return start === blockStart ? part : `…${part.replace(/^(\w{1,12}[,.;:]? |[\udc00-\udfff])/, "")}`;
}
