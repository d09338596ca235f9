// Lays out what a note says. Python has already turned its Markdown into blocks of plain text, each with a shape.

const TRANSLATED_KEYS = ["triggers", "aliases", "open_questions", "impact", "paths", "code"];
const ONE_A_LINE = ["open_questions", "impact"];

const propertyName = (key) => (TRANSLATED_KEYS.includes(key) ? words[key] : key);

function tableRow(text, isHead, pattern) {
  const cells = text.split("\t").map((cell) => make(isHead ? "th" : "td", "", withCode(cell, CODE_MARK, pattern)));
  return fill(make("tr", ""), cells);
}

// Returns the element for a block that is code (C), a heading (H), a list item (I) or a paragraph.
function blockElement(text, kind, level, marker, pattern) {
  if (kind === "C") return make("pre", "", marked(text, pattern));
  const line = withCode(text, CODE_MARK, pattern);
  if (kind === "H") return make("h4", level <= 2 ? "major" : "", line);
  const block = make("p", kind === "I" ? "item" : "", line);
  if (kind === "I") {
    block.style.setProperty("--level", level);
    block.dataset.marker = marker;
  }
  return block;
}

// Returns a note's description and text, with what `pattern` finds marked.
function noteText(node, pattern) {
  const { description, text, shapes } = contentOf(node);
  const body = make("div", "text");
  // An adopted note's description is often a sentence of its text.
  const bare = (words) => words.replaceAll(CODE_MARK, "").replace(/\s+/g, " ");
  if (!bare(text).includes(bare(description).replace(/…$/, ""))) {
    body.append(make("p", "description", withCode(description, CODE_MARK, pattern)));
  }
  const shapeList = shapes.split(" ");
  let table = null;
  for (const [index, block] of (text ? text.split("\f") : []).entries()) {
    const [, quoted, kind, level, marker] = shapeList[index].match(/(>?)(.)(\d)(.*)/);
    if (kind === "R") {
      if (!table || level === "1") body.append(make("div", "table", (table = make("table", ""))));
      table.append(tableRow(block, level === "1", pattern));
    } else {
      table = null;
      body.appendChild(blockElement(block, kind, level, marker, pattern)).classList.toggle("quoted", Boolean(quoted));
    }
  }
  return body;
}

function propertyList(node, pattern) {
  const rows = contentOf(node).properties.flatMap(([key, values]) => [
    make("dt", "", propertyName(key)),
    make("dd", "", marked(values.join(ONE_A_LINE.includes(key) ? "\n" : " · "), pattern)),
  ]);
  return fill(make("dl", ""), rows);
}
