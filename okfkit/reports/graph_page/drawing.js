// Paints on two canvases: all edges below; notes, labels and the lit edges above.

// While anything moves, a frame paints only the first edges. At rest the others follow, a share in each frame.
const EDGES_A_FRAME = 1200;
const RING_GAP = 3.5;
const RING_WIDTHS = { stale: 2, conflict: 2, chosen: 3, dependent: 6 };
const DASHES = { embed: [6, 3], property: [2, 3], stale: [3, 2] };

const below = element("edges").getContext("2d");
const above = element("nodes").getContext("2d");

const view = {
  nodes: [], // the notes and links that pass the filters, the most telling first
  links: [],
  selected: null,
  dependents: new Set(), // of the selected note
  hovered: null,
  lit: null, // the notes and links that stand out, if any do
  transform: d3.zoomIdentity,
  width: 0,
  height: 0,
};
let colours;
let edgesPainted = 0;
let notesPainted = false;
let frame = 0;

const isSmall = () => view.nodes.length <= 300;

// A note's `x` and `y` are its place in the layout. Its `left` and `top` are its place on the stage, in pixels.
function inSight({ left, top }) {
  return left > -40 && top > -40 && left < view.width + 40 && top < view.height + 40;
}

function radius(node) {
  const standsOut = view.lit?.nodes.size <= 300 && view.lit.nodes.has(node);
  const smallest = node === view.selected ? 5 : isSmall() || standsOut ? 4 : 1.2;
  return Math.max(smallest, node.size * Math.min(view.transform.k, Math.sqrt(view.transform.k)));
}

// Returns the colours of a note's rings, from the inside out. Staleness can be true of thousands, so it needs room.
function ringsOf(node) {
  const rings = node.marks.filter((mark) => mark === "conflict" || radius(node) >= 2.5);
  if (node === view.selected) rings.push("chosen");
  else if (view.dependents.has(node)) rings.push("dependent");
  return rings;
}

function outerRadius(node) {
  const rings = ringsOf(node);
  return radius(node) + (rings.length ? RING_GAP * rings.length + RING_WIDTHS[rings.at(-1)] / 2 : 0);
}

const isCrowded = (lit) => (lit ? view.lit.links.length > 60 : view.links.length > 500);
const hasArrowheads = (lit) => !isCrowded(lit) || view.transform.k > 0.7;

// Returns the three corners of a link's arrowhead, or null if the link is too short for one.
function arrowhead({ source, target, kind }) {
  const size = (kind === "depends" ? 9 : 7) * (view.transform.k < 0.6 ? 0.8 : 1);
  const length = Math.hypot(target.left - source.left, target.top - source.top);
  const gap = outerRadius(target) + 2;
  if (length < gap + 2 * size || !inSight(target)) return null;
  const [dx, dy] = [(target.left - source.left) / length, (target.top - source.top) / length];
  const [x, y] = [target.left - dx * gap, target.top - dy * gap];
  return [[x, y], ...[0.4, -0.4].map((side) => [x - size * (dx + side * dy), y - size * (dy - side * dx)])];
}

function paintEdges(pen, links, lit) {
  const crowded = isCrowded(lit);
  const near = hasArrowheads(lit);
  const seen = links.filter((link) => !crowded || inSight(link.source) || inSight(link.target));
  // Where two notes refer to each other, the dependency lies on top.
  for (const [kind, ofKind] of d3.groups(seen, (link) => link.kind).reverse()) {
    pen.strokeStyle = pen.fillStyle = colours[lit && kind === "link" ? "muted" : kind];
    pen.globalAlpha = crowded ? 0.35 : 1;
    // A line of one device pixel is many times quicker to paint than a wider one.
    pen.lineWidth = crowded ? 1 / devicePixelRatio : kind === "depends" ? 1.6 : 1;
    pen.setLineDash((near && DASHES[kind]) || []);
    pen.beginPath();
    for (const { source, target } of ofKind) {
      pen.moveTo(source.left, source.top);
      pen.lineTo(target.left, target.top);
    }
    pen.stroke();
    for (const corners of near ? ofKind.map(arrowhead).filter(Boolean) : []) {
      pen.beginPath();
      for (const [x, y] of corners) pen.lineTo(x, y);
      pen.fill();
    }
  }
}

function traceCircle({ left, top }, size) {
  above.beginPath();
  above.arc(left, top, size, 0, 2 * Math.PI);
}

function paintNote(node) {
  const size = radius(node);
  above.fillStyle = colours[node.status];
  if (size < 2.5) {
    above.fillRect(node.left - size, node.top - size, 2 * size, 2 * size);
  } else {
    traceCircle(node, size);
    above.fill();
  }
  // The rings are painted from the outside in, since the outermost may be wide.
  [...ringsOf(node).entries()].reverse().forEach(([index, ring]) => {
    above.strokeStyle = colours[ring];
    above.lineWidth = RING_WIDTHS[ring];
    above.setLineDash(DASHES[ring] ?? []);
    traceCircle(node, size + RING_GAP * (index + 1));
    above.stroke();
  });
}

function paintNotes() {
  const { lit } = view;
  const seen = view.nodes.filter(inSight);
  const bright = lit ? [...lit.nodes].filter((node) => node.shown && inSight(node)) : seen;
  const faint = lit ? seen.filter((node) => !lit.nodes.has(node)) : [];
  above.clearRect(0, 0, view.width, view.height);
  if (lit) {
    above.globalAlpha = 0.25;
    faint.forEach(paintNote);
    paintEdges(above, lit.links, true);
  }
  above.globalAlpha = 1;
  bright.toReversed().forEach(paintNote); // so that the most telling lie on top
  paintLabels(bright, faint);
  below.canvas.classList.toggle("crowded", view.links.length > 3000);
  below.canvas.classList.toggle("dimmed", Boolean(lit));
}

function paint() {
  if (edgesPainted === 0) {
    for (const node of view.nodes) {
      node.left = view.transform.applyX(node.x);
      node.top = view.transform.applyY(node.y);
    }
    below.clearRect(0, 0, view.width, view.height);
  }
  paintEdges(below, view.links.slice(edgesPainted, (edgesPainted += EDGES_A_FRAME)), false);
  if (!notesPainted) paintNotes();
  notesPainted = true;
  frame = edgesPainted < view.links.length ? requestAnimationFrame(paint) : 0;
}

function repaintNotes() {
  notesPainted = false;
  frame ||= requestAnimationFrame(paint);
}

function repaint() {
  edgesPainted = 0;
  repaintNotes();
}

function useTheme(theme) {
  document.documentElement.dataset.theme = theme;
  const style = getComputedStyle(document.documentElement);
  const ofNotes = ["stable", "draft", "deprecated", "note", "stale", "conflict", "chosen", "dependent"];
  const names = ["ground", "text", "muted", ...ofNotes, ...kinds];
  colours = Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`)]));
  repaint();
}
