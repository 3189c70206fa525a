/* Bus bandwidth against size, with a line for each function and number of ranks. Both axes are logarithmic. */
const SERIES_COLOURS = ["#3f6fe0", "#14a3ad", "#e5a92e", "#8a4fbf", "#57ad62", "#e8564a", "#d968b0", "#7c869c"];

function groupSeries(rows) {
  const groups = new Map();
  for (const row of rows.filter((each) => each.median_bus_bandwidth > 0)) {
    const name = `${row.function}${row.pattern ? ` (${row.pattern})` : ""}, ${row.ranks} ranks`;
    if (!groups.has(name)) groups.set(name, { name, seconds: 0, points: [] });
    groups.get(name).seconds += row.seconds;
    groups.get(name).points.push({ row, name, size: row.bytes / row.operations, rate: row.median_bus_bandwidth });
  }
  return [...groups.values()].sort((a, b) => b.seconds - a.seconds);
}

/* An axis over whole powers of `base`. */
function logAxis(values, base, from, to) {
  const powers = values.map((value) => Math.log2(value) / Math.log2(base));
  const first = Math.floor(Math.min(...powers) - 0.02);
  const last = Math.ceil(Math.max(...powers) + 0.02);
  const place = (value) => from + ((Math.log2(value) / Math.log2(base) - first) / (last - first)) * (to - from);
  const every = Math.ceil((last - first) / 7);
  const ticks = Array.from({ length: Math.floor((last - first) / every) + 1 }, (_, at) => base ** (first + at * every));
  return { place, ticks };
}

function drawBandwidth(canvas, series) {
  const context = prepareCanvas(canvas, CHART_HEIGHT - 20);
  const [left, right, top, bottom] = [74, canvas.clientWidth - 28, 10, CHART_HEIGHT - 46];
  const points = series.flatMap((each) => each.points);
  const across = logAxis(points.map((point) => point.size), 2, left, right);
  const up = logAxis(points.map((point) => point.rate), 10, bottom, top);
  for (const tick of up.ticks) {
    context.fillStyle = colour("line");
    context.fillRect(left, Math.round(up.place(tick)), right - left, 1);
    drawText(context, figure.byteRate(tick), left - 8, up.place(tick), "right", colour("soft"));
  }
  for (const tick of across.ticks.filter((size) => size >= 1))
    drawText(context, figure.bytes(tick), across.place(tick), bottom + 14, "center", colour("soft"));

  context.lineWidth = 2;
  series.forEach((each, index) => {
    context.strokeStyle = context.fillStyle = SERIES_COLOURS[index];
    const line = new Path2D();
    for (const point of each.points) {
      Object.assign(point, { x: across.place(point.size), y: up.place(point.rate) });
      line.lineTo(point.x, point.y);
      context.beginPath();
      context.arc(point.x, point.y, 3.5, 0, 2 * Math.PI);
      context.fill();
    }
    context.stroke(line);
  });
}

function showBandwidth(rows) {
  const canvas = byId("bandwidth");
  const all = groupSeries(rows);
  const series = all.slice(0, SERIES_COLOURS.length);
  byId("bandwidth-note").textContent = !all.length ? "No timed transfer went between ranks."
    : `Of the median operation.${all.length > series.length ? ` The ${series.length} lines with the most time, of ${all.length}.` : ""}`;
  if (!all.length) {
    canvas.remove();
    return;
  }

  drawBandwidth(canvas, series);
  onRedraw(() => drawBandwidth(canvas, series));
  makeLegend(byId("bandwidth-legend"), series.map((each, index) => [each.name, SERIES_COLOURS[index]]));
  showTips(canvas, (x, y) => {
    const point = series.flatMap((each) => each.points).find((each) => Math.hypot(each.x - x, each.y - y) < 8);
    return point && [
      point.name,
      `${figure.counted(point.row.operations, "operation")} of ${figure.bytes(point.size)}`,
      `median ${figure.byteRate(point.rate)}, overall ${figure.byteRate(point.row.bus_bandwidth)}`,
      [point.row.algorithm, point.row.protocol].filter(Boolean).join(", "),
    ];
  });
}
