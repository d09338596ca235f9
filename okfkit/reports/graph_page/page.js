// Ties the parts together: the selected note, the focus, the page's address, and the start.

let opener = element("nodes"); // had the focus before the panel, and gets it back

// Decides what stands out. While the panel is open, that is always its note.
function light() {
  const { selected, hovered } = view;
  const depending = selected ? dependents(selected) : [];
  view.dependents = new Set(depending.map((link) => link.source));
  if (selected || hovered) view.lit = surroundings(selected ?? hovered, depending);
  else view.lit = query && { nodes: new Set(found), links: [] };
  if (view.lit) view.lit.links = view.lit.links.filter((link) => link.source.shown && link.target.shown);
  repaintNotes();
}

// Opens the panel on a note that is drawn, or closes it if `node` is null. `foundBy` is a query to mark in the text.
function select(node, foundBy = null) {
  view.selected = node;
  view.hovered = null; // the graph may move under the pointer
  element("details").hidden = !node;
  element("tip").hidden = true;
  measureStage();
  if (node) {
    showDetails(node, foundBy);
    showSelected();
  } else if (following) {
    follow(isSmall() || following === WHOLE ? WHOLE : null, true);
  }
  light();
  repaint();
}

// Goes to a note that the user has asked for, even if the filters hide it.
function choose(node, foundBy = null) {
  const isNew = node !== view.selected;
  if (!element("details").contains(document.activeElement)) {
    opener = document.activeElement === box ? box : element("nodes");
  }
  if (!node.shown) reveal(node);
  select(node, foundBy);
  saveAddress(isNew ? "pushState" : "replaceState");
  element("about").focus();
}

function closePanel() {
  if (!view.selected) return;
  const hadFocus = element("details").contains(document.activeElement);
  select(null);
  saveAddress("pushState");
  if (hadFocus) opener.focus();
}

// The address holds the filters and the selected note, so Back, Forward, a reload and a bookmark all restore them.
function saveAddress(how) {
  const state = new URLSearchParams(menusInUse().map((menu) => [menu.id, menu.value]));
  if (view.selected) state.set("note", view.selected.id);
  history[how](null, "", `#${state}`);
}

function loadAddress() {
  const state = new URLSearchParams(location.hash.slice(1));
  const before = menus.map((menu) => menu.value);
  for (const menu of menus) {
    menu.value = state.get(menu.id) ?? firstValue(menu);
    if (menu.selectedIndex < 0 || menu.hidden) menu.value = firstValue(menu); // the notes have changed since
  }
  if (round === 0 || menus.some((menu, index) => menu.value !== before[index])) arrange();
  const node = nodes.find(({ id }) => id === state.get("note")) ?? null;
  if (node && !node.shown) reveal(node);
  select(node);
}

function foldLegend() {
  element("legend").open = innerWidth > 1000 && innerHeight > 600;
}

// A turned phone or a much narrower window gets a layout of its shape. A phone's keyboard changes only the height.
onresize = () => {
  if (Math.max(innerWidth / arrangedWidth, arrangedWidth / innerWidth) < 1.5) return;
  foldLegend();
  arrange();
};
onkeydown = (event) => {
  if (event.key === "Escape") event.preventDefault(); // the browser would empty the search box at once
  if (isComposing(event)) return;
  if (event.key === "Escape") {
    if (resultsAreOpen()) showResults(false);
    else if (view.selected) closePanel();
    else clearSearch();
  } else if (event.key === "/" && event.target !== box) {
    event.preventDefault();
    box.focus();
    box.select();
  }
};
onpopstate = loadAddress;
element("close").onclick = (event) => {
  if (event.pointerType === "touch") opener = element("nodes"); // the search box would bring up the keyboard
  closePanel();
};
element("legend").ontoggle = () => {
  follow(following, true);
  repaintNotes();
};
element("theme").onclick = () => useTheme(document.documentElement.dataset.theme === "dark" ? "light" : "dark");

const darkness = matchMedia("(prefers-color-scheme: dark)");
darkness.onchange = () => useTheme(darkness.matches ? "dark" : "light");
darkness.onchange();
foldLegend();
fillMenus();
trimLegend();
loadAddress();
new ResizeObserver(() => measureStage() && follow(following)).observe(element("stage"));
