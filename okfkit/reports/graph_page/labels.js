// Places and paints the labels. A label covers no arrowhead, control or other label, and as little else as it can.

const MOST_LABELS = 60;
const LABEL_HEIGHT = 14;
const CELL = 4; // pixels; the stage is divided into cells, each with the cost of covering it
const COSTS = { edge: 1, litEdge: 4, note: 12, confusion: 60, never: 10000 };
const WORST_IN_A_CROWD = 110; // a label that costs more is left out, since it would mislead
// Where a label may lie, seen from its note: below, above, to the right or left, or at a corner.
const SIDES = [[0, 1], [0, -1], [1, 0], [-1, 0], [1, 1], [-1, 1], [1, -1], [-1, -1]];
// Each side has a place close to the note, and one beyond its arrowheads.
const PLACES = [3, 13].flatMap((gap) => SIDES.map(([across, down]) => ({ across, down, gap })));

let labels = []; // those that are painted, each with its note and its box
let costs;
let columns;

function eachCell({ left, top, right, bottom }, visit) {
  const [first, last] = [Math.max(0, Math.floor(left / CELL)), Math.min(columns - 1, Math.floor(right / CELL))];
  for (let row = Math.max(0, Math.floor(top / CELL)); row <= bottom / CELL; row++) {
    for (let column = first; column <= last; column++) visit(row * columns + column);
  }
}

function occupy(box, cost) {
  eachCell(box, (cell) => (costs[cell] = Math.max(costs[cell], cost)));
}

const square = (x, y, half) => ({ left: x - half, top: y - half, right: x + half, bottom: y + half });

function occupyLine({ source, target }, cost) {
  const steps = Math.min(Math.hypot(target.left - source.left, target.top - source.top) / CELL, 300);
  for (let step = 0; step < steps; step++) {
    const along = (from, to) => from + ((to - from) * step) / steps;
    occupy(square(along(source.left, target.left), along(source.top, target.top), 0), cost);
  }
}

// Records what labels should keep off. In a crowd, they may cover the lines.
function surveyStage(obstacles) {
  columns = Math.ceil(view.width / CELL) + 1;
  costs = new Uint16Array(columns * (Math.ceil(view.height / CELL) + 1));
  const lit = Boolean(view.lit);
  const front = lit ? view.lit.links : view.links;
  if (!isCrowded(false)) for (const link of view.links) occupyLine(link, COSTS.edge);
  if (lit && !isCrowded(true)) for (const link of front) occupyLine(link, isSmall() ? COSTS.litEdge : COSTS.edge);
  for (const node of obstacles) occupy(square(node.left, node.top, outerRadius(node)), COSTS.note);
  if (view.selected) occupy(square(view.selected.left, view.selected.top, radius(view.selected) + 2), COSTS.never);
  const pointed = !isCrowded(false) ? view.links : hasArrowheads(lit) ? front : [];
  for (const corners of pointed.filter((link) => inSight(link.target)).map(arrowhead).filter(Boolean)) {
    const [[left, right], [top, bottom]] = [0, 1].map((axis) => d3.extent(corners, (corner) => corner[axis]));
    occupy({ left, top, right, bottom }, COSTS.never);
  }
  for (const box of overlayBoxes()) occupy(box, COSTS.never);
}

// Returns a note's title cut to fit, with its width. A title that several notes have is followed by the folder.
function labelText(node) {
  const widest = Math.min(200, view.width / 3);
  if (node.label?.widest !== widest || node.label.font !== above.font) {
    const folder = sharesTitle(node) && node.id.split("/").at(-2);
    const letters = [...(folder ? `${node.title} (${folder})` : node.title)];
    let text = letters.join("");
    for (let kept = Math.min(letters.length, 60); above.measureText(text).width > widest && kept > 0; kept -= 2) {
      text = `${letters.slice(0, kept).join("").trimEnd()}…`;
    }
    node.label = { text, width: above.measureText(text).width, widest, font: above.font };
  }
  return node.label;
}

function boxAt(node, width, { across, down, gap }) {
  const distance = (outerRadius(node) + gap) * (across && down ? 0.75 : 1);
  const x = node.left + across * (distance + width / 2);
  const left = across ? x - width / 2 : Math.max(2, Math.min(x - width / 2, view.width - width - 2));
  const top = node.top + down * (distance + LABEL_HEIGHT / 2) - LABEL_HEIGHT / 2;
  return { left, top, right: left + width, bottom: top + LABEL_HEIGHT };
}

function distanceTo({ left, top, right, bottom }, node) {
  const across = Math.max(left - node.left, node.left - right, 0);
  return Math.hypot(across, Math.max(top - node.top, node.top - bottom, 0)) - radius(node);
}

// Returns the best box for a note's label, or null if there is no room. The last place is preferred, against flicker.
function placeLabel(node, width, obstacles) {
  const near = obstacles.filter(({ left, top }) => Math.abs(left - node.left) < 240 && Math.abs(top - node.top) < 60);
  const choices = PLACES.map((place, index) => {
    const box = boxAt(node, width, place);
    const outside = box.left < 0 || box.top < 0 || box.right > view.width || box.bottom > view.height;
    let cost = outside ? COSTS.never : index + 2 * place.gap - (place === node.labelPlace ? 10 : 0);
    if (!outside) eachCell(box, (cell) => (cost += costs[cell]));
    // A label would be taken for that of a note which is about as near.
    const own = distanceTo(box, node);
    if (near.some((other) => other !== node && distanceTo(box, other) < own + 4)) cost += COSTS.confusion;
    return { place, box, cost };
  });
  const best = d3.least(choices, (choice) => choice.cost);
  node.labelPlace = best.place;
  return best.cost < (isSmall() ? COSTS.never / 2 : WORST_IN_A_CROWD) || node === view.selected ? best.box : null;
}

function paintLabels(bright, faint) {
  const obstacles = bright.length + faint.length <= 300 ? [...bright, ...faint] : bright.slice(0, 300);
  const pointedAt = labels.find((label) => label.node === view.hovered);
  surveyStage(obstacles);
  const room = Math.min(MOST_LABELS, (view.width * view.height) / 7000);
  const most = bright.length > 5 * MOST_LABELS ? room / 4 : room; // from afar, only the hubs
  const wanted = bright.length + faint.length > MOST_LABELS ? bright : [...bright, ...faint];
  Object.assign(above, { textBaseline: "middle", lineWidth: 3, lineJoin: "round" });
  Object.assign(above, { strokeStyle: colours.ground, fillStyle: colours.text });
  above.setLineDash([]);
  labels = [];
  for (const node of wanted.slice(0, 2 * most)) {
    if (node.left < 0 || node.top < 0 || node.left > view.width || node.top > view.height) continue;
    above.font = `${node === view.selected ? "bold " : ""}12px system-ui, sans-serif`;
    const { text, width } = labelText(node);
    // A label must not move away from under the pointer.
    const stays = node === pointedAt?.node && node !== view.selected;
    const box = stays ? boxAt(node, width, node.labelPlace) : placeLabel(node, width, obstacles);
    if (!box) continue;
    occupy({ ...box, left: box.left - CELL, right: box.right + CELL }, COSTS.never);
    above.globalAlpha = !view.lit || view.lit.nodes.has(node) ? 1 : 0.45;
    above.strokeText(text, box.left, box.top + LABEL_HEIGHT / 2);
    above.fillText(text, box.left, box.top + LABEL_HEIGHT / 2);
    if (labels.push({ node, ...box }) >= most) break;
  }
}
