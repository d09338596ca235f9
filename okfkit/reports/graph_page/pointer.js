// Handles the mouse, touch and keys on the graph itself.

const KEY_STEP = 60; // pixels

let dragged = null;
let clickedNote = false; // by the first click of what may become a double click

// Returns the note whose circle or label is at this point of the stage. A finger needs more `reach` than a mouse.
function noteAt([x, y], reach = 5) {
  const gap = (node) => Math.hypot(node.left - x, node.top - y) - radius(node);
  const near = view.nodes.filter((node) => Math.abs(node.left - x) < 80 && Math.abs(node.top - y) < 80);
  const nearest = d3.least(near.filter((node) => gap(node) < reach), gap);
  const label = labels.find(({ left, top, right, bottom }) => x >= left && x <= right && y >= top && y <= bottom);
  // In a crowd, a label is painted over other notes.
  const onCircle = nearest && gap(nearest) < 0 && isSmall();
  return (onCircle ? nearest : (label?.node ?? nearest)) ?? null;
}

function hover(node) {
  const tip = element("tip");
  if (node === view.hovered) return;
  view.hovered = node;
  canvas.style("cursor", node ? "pointer" : null);
  tip.hidden = !node || node === view.selected;
  if (!tip.hidden) {
    tip.replaceChildren(...tooltip(node));
    const beside = (at, size, room) => `${Math.max(4, at + 18 + size < room ? at + 18 : at - 18 - size)}px`;
    tip.style.left = beside(node.left, tip.offsetWidth, view.width);
    tip.style.top = beside(node.top, tip.offsetHeight, view.height);
  }
  light();
}

// A finger always moves the whole graph: in a crowd, it could not miss the notes.
const drag = d3.drag().container(canvas.node()).clickDistance(3).touchable(false);
drag.subject(({ x, y }) => {
  const node = noteAt([x, y]);
  return node && { node, x: node.left, y: node.top };
});
drag.on("drag", ({ subject, x, y }) => {
  dragged = subject.node;
  following = null;
  [dragged.x, dragged.y] = view.transform.invert([x, y]);
  layout.postMessage({ index: dragged.index, x: dragged.x, y: dragged.y });
  element("tip").hidden = true;
  repaint();
});
drag.on("end", () => {
  if (dragged) layout.postMessage({ index: dragged.index, x: null, y: null });
  dragged = null;
});

// The first click opens the panel and moves the graph, so the second would hit whatever has come under the pointer.
function ignoreSecondClick(event) {
  if (event.detail > 1 && clickedNote) {
    event.preventDefault();
    event.stopPropagation();
  } else if (event.type === "mousedown") {
    clickedNote = false;
  }
}

const GRAPH_KEYS = {
  ArrowLeft: () => panBy(KEY_STEP, 0),
  ArrowRight: () => panBy(-KEY_STEP, 0),
  ArrowUp: () => panBy(0, KEY_STEP),
  ArrowDown: () => panBy(0, -KEY_STEP),
  "+": () => zoomBy(1.4),
  "=": () => zoomBy(1.4),
  "-": () => zoomBy(1 / 1.4),
  0: () => follow(WHOLE, true),
};

for (const type of ["mousedown", "click", "dblclick"]) addEventListener(type, ignoreSecondClick, { capture: true });
canvas.call(drag).call(zoom);
canvas.on("pointermove", (event) => event.pointerType === "touch" || event.buttons || hover(noteAt(d3.pointer(event))));
canvas.on("pointerleave", () => hover(null));
canvas.on("click", (event) => {
  const node = noteAt(d3.pointer(event), event.pointerType === "touch" ? 16 : 5);
  clickedNote = Boolean(node);
  if (node) choose(node);
  else closePanel();
});
canvas.on("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || !GRAPH_KEYS[event.key]) return;
  event.preventDefault();
  GRAPH_KEYS[event.key]();
});
element("zoom-in").onclick = GRAPH_KEYS["+"];
element("zoom-out").onclick = GRAPH_KEYS["-"];
element("fit").onclick = GRAPH_KEYS[0];
