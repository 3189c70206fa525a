/* The heat map of traffic: senders down, receivers across. */
const CHART_HEIGHT = 330;
const HEAT = ["#dbe7fb", "#7fa6ee", "#4f7ce4", "#2f55c4"].map(channels);

function heatColour(level) {
  const at = Math.min(level * (HEAT.length - 1), HEAT.length - 1.0001);
  const [low, high] = HEAT.slice(Math.floor(at));
  return `rgb(${low.map((value, channel) => Math.round(value + (high[channel] - value) * (at % 1)))})`;
}

function drawHeatScale(context, left, top, height, least, most) {
  for (let y = 0; y < height; y++) {
    context.fillStyle = heatColour(1 - y / height);
    context.fillRect(left, top + y, 10, 1.5);
  }
  drawText(context, figure.bytes(most), left + 16, top + 5, "left", colour("soft"));
  drawText(context, figure.bytes(least), left + 16, top + height - 5, "left", colour("soft"));
}

/* Returns where the grid lies. */
function drawMatrix(canvas, matrix) {
  const context = prepareCanvas(canvas, CHART_HEIGHT);
  const top = 34;
  const size = Math.min(CHART_HEIGHT - top - 4, canvas.clientWidth - 170);
  const left = Math.max((canvas.clientWidth - size) / 2 - 20, 60);
  const step = size / matrix.side;
  const gap = step >= 8 ? 1 : 0;
  context.fillStyle = colour("stripe");
  context.fillRect(left, top, size, size);

  /* The scale spans at least a factor of eight, so that slight differences look slight. */
  const most = matrix.cells.reduce((value, cell) => Math.max(value, cell[3]), 8);
  const least = matrix.cells.reduce((value, cell) => Math.min(value, cell[3]), Math.floor(most / 8));
  const range = Math.log1p(most) - Math.log1p(least);
  const edge = (index) => Math.round(index * step);
  for (const [from, to, , bytes] of matrix.cells) {
    context.fillStyle = heatColour((Math.log1p(bytes) - Math.log1p(least)) / range);
    context.fillRect(Math.round(left) + edge(to), top + edge(from), edge(to + 1) - edge(to) - gap, edge(from + 1) - edge(from) - gap);
  }

  const soft = colour("soft");
  for (let index = 0; index < matrix.side; index += 2 ** Math.ceil(Math.log2(Math.max(32 / step, 1)))) {
    drawText(context, index * matrix.block, left + (index + 0.5) * step, top - 8, "center", soft);
    drawText(context, index * matrix.block, left - 6, top + (index + 0.5) * step, "right", soft);
  }
  drawText(context, "to rank", left + size / 2, 8, "center", soft);
  drawText(context, "from", left - 14, top - 8, "right", soft);
  drawHeatScale(context, left + size + 18, top, size, least, most);
  return { left, top, step };
}

function showMatrices(matrices, ranks) {
  const canvas = byId("matrix");
  const total = (matrix) => matrix.cells.reduce((sum, cell) => sum + cell[3], 0);
  const used = matrices.filter((matrix) => matrix.cells.length).sort((a, b) => total(b) - total(a));
  if (!used.length) {
    canvas.remove();
    byId("matrix-note").textContent = "No data went between ranks.";
    return;
  }

  let matrix, grid;
  const draw = () => (grid = drawMatrix(canvas, matrix));
  makeTabs(byId("matrix-tabs"), used.map((each) => ({ ...each, title: each.title.replace(" traffic", "") })), (chosen) => {
    matrix = chosen;
    byId("matrix-note").textContent = [
      "Bytes, on a logarithmic scale.",
      matrix.block > 1 ? `Each cell joins blocks of ${matrix.block} ranks.` : "",
      matrix.title === "Collective" ? "Where NCCL's links were not measured, as if each rank sent straight to those that need its data." : "",
    ].join(" ");
    draw();
  });
  onRedraw(draw);

  const name = (index) => matrix.block === 1 ? `rank ${index}`
    : `ranks ${index * matrix.block}-${Math.min((index + 1) * matrix.block, ranks) - 1}`;
  showTips(canvas, (x, y) => {
    const [from, to] = [Math.floor((y - grid.top) / grid.step), Math.floor((x - grid.left) / grid.step)];
    const cell = matrix.cells.find((each) => each[0] === from && each[1] === to);
    return cell && [`${name(from)} to ${name(to)}`, figure.bytes(cell[3]), cell[2] > 0 && figure.counted(cell[2], "message")];
  });
}
