// Runs D3's force simulation, in a worker so that the page answers at once however large the graph is.
"use strict";

const FRAME_MS = 16;

const simulation = d3.forceSimulation().stop().alphaMin(0.01).alphaDecay(0.025);
let round = 0;
let timer;

function step() {
  const started = performance.now();
  const nodes = simulation.tick().nodes();
  const settled = simulation.alpha() < simulation.alphaMin();
  const places = new Float32Array(2 * nodes.length);
  nodes.forEach((node, index) => places.set([node.x, node.y], 2 * index));
  const progress = Math.log(simulation.alpha()) / Math.log(simulation.alphaMin());
  postMessage({ round, places, settled, progress }, [places.buffer]);
  if (!settled) timer = setTimeout(step, FRAME_MS - (performance.now() - started));
}

// Starts a new layout. A `small` graph appears in its final shape. `shape` is the stage's width over its height.
function arrange({ nodes, links, small, shape }) {
  const stretch = Math.max(0.55, Math.min(shape, 1.7)) ** (small ? 1 : 0.6); // a large graph stretches more easily
  simulation
    .force("link", null)
    .nodes(nodes)
    .force("link", d3.forceLink(links).distance(small ? 90 : 50))
    .force("charge", d3.forceManyBody().strength(small ? -420 : -160).theta(small ? 0.9 : 1.5))
    .force("collide", small ? d3.forceCollide(34) : null)
    .force("x", d3.forceX().strength(0.065 / stretch))
    .force("y", d3.forceY().strength(0.065 * stretch))
    .alpha(1)
    .alphaTarget(0);
  if (small) simulation.tick(200);
}

// Pins a note that is dragged, or lets it go if `x` is null.
function hold({ index, x, y }) {
  const held = x !== null;
  Object.assign(simulation.nodes()[index], { fx: x, fy: y });
  simulation.alphaTarget(held ? 0.1 : 0).alpha(Math.max(simulation.alpha(), held ? 0.05 : 0));
}

onmessage = ({ data }) => {
  if (data.nodes) {
    round = data.round;
    arrange(data);
  } else {
    hold(data);
  }
  clearTimeout(timer);
  timer = setTimeout(step);
};
