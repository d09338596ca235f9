// Decides which part of the graph is in view.

const WHOLE = "whole";
const READABLE = 0.55; // from this scale on, most notes have room for a label
const GLIDE_MS = matchMedia("(prefers-reduced-motion: reduce)").matches ? 0 : 300;

const canvas = d3.select("#nodes");
const zoom = d3.zoom().scaleExtent([0.005, 8]);

// What stays in view as the layout or the window changes: the WHOLE graph, a note, or null once the user has moved.
let following = WHOLE;

zoom.on("zoom", ({ transform, sourceEvent }) => {
  if (sourceEvent) following = null;
  view.transform = transform;
  element("tip").hidden = true;
  repaint();
});

// Returns the boxes of the legend and the other controls that lie over the graph.
function overlayBoxes() {
  return [...document.querySelectorAll(".overlay")].map((overlay) => {
    const { offsetLeft: left, offsetTop: top, offsetWidth: width, offsetHeight: height } = overlay;
    return { left, top, right: left + width, bottom: top + height };
  });
}

function centredOn(x, y, scale) {
  return d3.zoomIdentity.translate(view.width / 2, view.height / 2).scale(scale).translate(-x, -y);
}

// Returns the largest scale at which something of this size fits the stage, with room for labels around it.
function scaleToFit(width, height) {
  const across = Math.max(0.82 * view.width, view.width - 200);
  const down = Math.max(0.75 * view.height, view.height - 110);
  return Math.min(across / width, down / height, 1.5);
}

// Returns the view of the whole graph. If the open legend would hide a note, the graph moves up.
function wholeView() {
  const [left, right] = d3.extent(view.nodes, (node) => node.x);
  const [top, bottom] = d3.extent(view.nodes, (node) => node.y);
  if (left === undefined) return view.transform;
  const [x, y] = [(left + right) / 2, (top + bottom) / 2];
  const whole = centredOn(x, y, scaleToFit(right - left, bottom - top));
  const legend = element("legend");
  const isHidden = (node) =>
    whole.applyX(node.x) < legend.offsetWidth + 40 && whole.applyY(node.y) > legend.offsetTop - 20;
  if (!legend.open || !isSmall() || !view.nodes.some(isHidden)) return whole;
  const scale = Math.min(whole.k, Math.max(legend.offsetTop - 80, 100) / (bottom - top));
  return centredOn(x, y + (view.height - legend.offsetTop - 20) / 2 / scale, scale);
}

// Returns a view with a note in the middle, and as many of its neighbours as fit at a readable scale.
function viewAround(node) {
  const near = [...surroundings(node, dependents(node)).nodes].filter((other) => other.shown);
  const reach = (axis) => 2 * d3.max(near, (other) => Math.abs(other[axis] - node[axis]));
  const scale = Math.max(isSmall() ? 0.4 : 0.25, Math.min(scaleToFit(reach("x"), reach("y")), 1.1));
  return centredOn(node.x, node.y, scale);
}

function moveTo(transform, glide = false) {
  const moving = glide && GLIDE_MS && !isSettling() ? canvas.transition().duration(GLIDE_MS) : canvas;
  moving.call(zoom.transform, transform);
}

// Keeps `subject` in view from now on. A note that has no place yet is found when the layout gives it one.
function follow(subject, glide = false) {
  following = subject;
  if (subject === WHOLE) moveTo(wholeView(), glide);
  else if (subject && !Number.isNaN(subject.x)) moveTo(viewAround(subject), glide);
}

// Brings the selected note into view. A graph that can be read as a whole stays whole, and the user's own view stays
// if it shows the note well.
function showSelected() {
  const [left, top] = view.transform.apply([view.selected.x, view.selected.y]);
  const isWellInside = Math.min(left, top, view.width - left, view.height - top) > 60;
  if (!following && isWellInside && view.transform.k >= READABLE) return;
  const staysWhole = following === WHOLE && isSmall() && wholeView().k >= READABLE;
  follow(staysWhole ? WHOLE : view.selected, true);
}

function zoomBy(factor) {
  following = null;
  canvas.call(zoom.scaleBy, factor);
}

function panBy(left, top) {
  following = null;
  canvas.call(zoom.translateBy, left / view.transform.k, top / view.transform.k);
}

// Fits the canvases to the stage, and returns whether its size has changed.
function measureStage() {
  const { clientWidth: width, clientHeight: height } = element("stage");
  if (width === view.width && height === view.height) return false;
  Object.assign(view, { width, height });
  for (const pen of [below, above]) {
    pen.canvas.width = width * devicePixelRatio;
    pen.canvas.height = height * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
  }
  repaint();
  return true;
}
