/* The call tree. A chain of frames without a fork is one row, until everything is opened. */
const TREE_ROWS_DRAWN = 1000;
const weightOf = (node) => node.seconds + node.gpu_seconds;

/* Each row is followed by its children, which are one deeper. */
function readTree(table) {
  const lastAt = [{ children: [] }];
  rowsOf(table).forEach((row, index) => {
    const node = { ...row, index, label: row.label.trimStart(), children: [] };
    lastAt[row.depth].children.push(node);
    lastAt[row.depth + 1] = node;
  });
  return lastAt[0].children;
}

/* Follows a node for as long as it has one child. That leaves out the leaf, which is the traced function. */
function chainFrom(node) {
  const chain = [node];
  while (chain.at(-1).children.length === 1 && chain.at(-1).children[0].children.length) chain.push(chain.at(-1).children[0]);
  return chain;
}

function* visibleChains(nodes, depth, isOpen, joins) {
  for (const node of nodes) {
    const chain = joins ? chainFrom(node) : [node];
    yield { chain, depth };
    if (isOpen(node)) yield* visibleChains(chain.at(-1).children, depth + 1, isOpen, joins);
  }
}

function showTree(table) {
  const OPEN_SHARE = 0.1;
  if (!table.count) return byId("tree-part").remove();
  const roots = readTree(table);
  const whole = roots.reduce((sum, node) => sum + weightOf(node), 0) || 1;
  const columns = table.columns.filter((column) => column.heading !== null && column.key !== "label");
  const chosen = new Map();
  let opensAll = false;
  const isOpen = (node) => chosen.get(node) ?? (opensAll || weightOf(node) >= OPEN_SHARE * whole);

  const makeRow = ({ chain, depth }) => {
    const [node] = chain;
    const forks = chain.at(-1).children.length > 0;
    const toggle = element("button", "", forks ? (isOpen(node) ? "▾" : "▸") : "");
    Object.assign(toggle, { disabled: !forks, ariaExpanded: forks ? isOpen(node) : null, id: `node-${node.index}` });
    toggle.onclick = () => {
      chosen.set(node, !isOpen(node));
      draw();
      byId(toggle.id).focus({ preventScroll: true });
    };
    const labels = chain.map((each) => each.label);
    const name = element("td", "text", toggle, (labels.length > 3 ? [labels[0], `${labels.length - 2} more`, labels.at(-1)] : labels).join(" › "));
    name.title = labels.join("\n");
    name.style.paddingLeft = `${14 * Math.min(depth, 30)}px`;
    return element("tr", "", name, element("td", "", makeMeter(weightOf(node) / whole)), ...columns.map((column) => makeCell(column, node.index)));
  };
  const draw = () => {
    const chains = [...visibleChains(roots, 0, isOpen, !opensAll)];
    const headings = [element("th", "text", "call path"), element("th", "", "share"), ...columns.map((column) => element("th", "", column.heading))];
    putTable(byId("tree"), headings, chains.slice(0, TREE_ROWS_DRAWN).map(makeRow));
    const isCut = chains.length > TREE_ROWS_DRAWN || table.count < table.total;
    byId("tree-note").textContent = `Time in traced calls and in what they launched, summed over ranks.${isCut ? " Some rows are left out; commtrace report --table paths prints all." : ""}`;
  };
  makeToggle("open-tree", false, (pressed) => {
    opensAll = pressed;
    chosen.clear();
    draw();
  });
}
