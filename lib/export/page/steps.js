/* Step time over the run: what each step was spent on, under a lane for each finding. */
const STEP_PARTS = [
  ["host_work_seconds", "host work", "host"], ["gpu_work_seconds", "GPU work", "compute"], ["undivided", "work", "host"], ["file_seconds", "file I/O", "copy"],
  ["transfer_seconds", "transfer", "collective"], ["wait_seconds", "waiting", "wait"],
];
const CHART_LEFT = 76;
const WARM_UP_ALPHA = 0.45;

/* A row may stand for several steps. `each` is the seconds of one; `begin` and `end` are nanoseconds. */
function readSteps(table, summary) {
  return rowsOf(table).map((row) => ({
    ...row,
    undivided: row.gpu_work_seconds === null ? row.work_seconds : 0,
    last: row.step + row.steps - 1,
    name: nameStretch("step", row.step, row.step + row.steps - 1),
    each: row.seconds / row.steps,
    begin: Math.round(row.begin_seconds * 1e9),
    end: Math.round((row.begin_seconds + row.seconds) * 1e9),
    isWarmUp: row.step < summary.warm_up_steps,
  }));
}

/* The axis that the chart and the heat map share. `x` places the beginning of a step, or a time if there are none. */
function acrossAxis(canvas, first, end) {
  const width = Math.max(canvas.clientWidth - CHART_LEFT, 1);
  return { width, x: (value) => CHART_LEFT + ((value - first) / (end - first)) * width };
}

function drawStepNumbers(context, axis, steps, y) {
  const [first, end] = [steps[0].step, steps.at(-1).last + 1];
  const every = roundStep(Math.max(((end - first) * 60) / axis.width, 1));
  for (let step = Math.ceil(first / every) * every; step < end; step += every)
    if (axis.x(step + 0.5) < CHART_LEFT + axis.width - 3 * String(step).length) drawText(context, step, axis.x(step + 0.5), y, "center", colour("soft"));
  drawText(context, "step", CHART_LEFT - 22, y, "right", colour("soft"));
}

/* Joins rows into bars of about two pixels or more. A bar has their mean, and remembers the longest. */
function makeBars(steps, axis) {
  const stride = Math.ceil((2 * steps.length) / axis.width);
  const bars = [];
  for (let at = 0; at < steps.length; at += stride) {
    const rows = steps.slice(at, at + stride);
    const mean = (key) => rows.reduce((sum, row) => sum + row[key], 0) / (rows.at(-1).last + 1 - rows[0].step);
    bars.push({
      rows, left: axis.x(rows[0].step), right: axis.x(rows.at(-1).last + 1), each: mean("seconds"),
      parts: STEP_PARTS.map(([key]) => mean(key)), longest: rows.reduce((a, b) => (b.each > a.each ? b : a)),
    });
  }
  return bars;
}

/* The warm-up and great stalls may run off the top, so that the usual steps stay readable. */
function stepScale(steps) {
  const lengths = withoutWarmUp(steps).map((row) => row.each);
  return 1.12 * Math.min(greatest(lengths, 1e-9), 5 * quantile(lengths, 0.9) || 1e-9);
}

function drawBars(context, bars, most, top, bottom) {
  const fills = STEP_PARTS.map(([, , name]) => colour(name));
  const [rest, ink] = [colour("untimed"), colour("ink")];
  const y = (seconds) => bottom - Math.min(seconds / most, 1) * (bottom - top);
  let free = -Infinity;
  for (const bar of bars) {
    const left = Math.round(bar.left);
    const width = Math.round(bar.right) - left - (bar.right - bar.left > 6);
    context.globalAlpha = bar.rows[0].isWarmUp ? WARM_UP_ALPHA : 1;
    context.fillStyle = rest;
    context.fillRect(left, y(bar.longest.each), width, bottom - y(bar.longest.each));
    bar.parts.reduce((below, seconds, part) => {
      context.fillStyle = fills[part];
      context.fillRect(left, y(below + seconds), width, y(below) - y(below + seconds));
      return below + seconds;
    }, 0);
    context.globalAlpha = 1;
    if (bar.longest.each <= most || left < free) continue;
    const text = `▲ ${figure.seconds(bar.longest.each)}`;
    const at = Math.min(left + width / 2 - 5, bars.at(-1).right - context.measureText(text).width);
    drawText(context, text, at, top - 6, "left", ink);
    free = at + context.measureText(text).width + 4;
  }
}

/* A lane spans the steps of its finding. Of a stall, it is faint but for the steps that are named. */
function drawLane(context, axis, { finding, rows, y }) {
  const [left, right] = [axis.x(finding.first_step), axis.x(finding.last_step + 1)];
  context.fillStyle = colour("wait");
  context.globalAlpha = 0.25;
  context.fillRect(left, y - 2, right - left, 4);
  context.globalAlpha = 1;
  for (const [from, to] of finding.stalled.length ? rows.map((row) => [axis.x(row.step), axis.x(row.last + 1)]) : [[left, right]])
    context.fillRect(from, y - 2, Math.max(to - from, 3), 4);
  drawBadge(context, finding.number, left - 10, y);
}

function drawStepChart(canvas, steps, lanes) {
  const top = 18 * lanes.length + 14;
  const bottom = top + 130;
  const context = prepareCanvas(canvas, bottom + 20);
  const axis = acrossAxis(canvas, steps[0].step, steps.at(-1).last + 1);
  const most = stepScale(steps);
  const every = roundStep(most / 5);
  for (let tick = 0; tick * every < most; tick++) {
    const y = Math.round(bottom - ((tick * every) / most) * (bottom - top));
    context.fillStyle = colour("line");
    context.fillRect(CHART_LEFT, y, axis.width, 1);
    drawText(context, figure.seconds(tick * every), CHART_LEFT - 8, y, "right", colour("soft"));
  }
  const bars = makeBars(steps, axis);
  drawBars(context, bars, most, top, bottom);
  drawStepNumbers(context, axis, steps, bottom + 12);
  for (const lane of lanes) drawLane(context, axis, lane);
  makeLegend(byId("steps-legend"), [
    ...STEP_PARTS.filter((_, part) => bars.some((bar) => bar.parts[part] > 0)).map(([, text, name]) => [text, colour(name)]),
    ...(bars.length < steps.length ? [["the longest of several steps", colour("untimed")]] : []),
  ]);
  return { axis, bars };
}

function describeBar({ rows, each, parts, longest }) {
  const name = nameStretch("step", rows[0].step, rows.at(-1).last);
  return [
    `${name}: ${figure.seconds(each)}${rows.at(-1).last > rows[0].step ? " each" : ""}${rows[0].isWarmUp ? " (warm-up)" : ""}`,
    rows.length > 1 && `the longest is ${longest.name}, with ${figure.seconds(longest.each)}`,
    ...STEP_PARTS.map(([, text], part) => parts[part] > 0 && `${text}: ${figure.seconds(parts[part])}`).reverse(),
    "The parts are means over the ranks.",
  ];
}

function showSteps(steps, findings, openFinding, timeline) {
  const MOST_LANES = 6;
  const canvas = byId("steps");
  if (!steps.length) return byId("steps-part").remove();
  const lanes = findings.filter((finding) => finding.first_step !== null).slice(0, MOST_LANES).map(
    (finding, index) => ({ finding, rows: stepsOfFinding(finding, steps), y: 18 * index + 9 }));
  const chart = { canvas, lanes };
  const draw = () => Object.assign(chart, drawStepChart(canvas, steps, lanes));
  draw();
  onRedraw(draw);

  const findingAt = (y) => lanes.find((lane) => Math.abs(lane.y - y) <= 9)?.finding;
  const barAt = (x) => chart.bars.find((bar) => x >= bar.left && x < bar.right);
  showTips(canvas, (x, y) => (findingAt(y) ? [titleOfFinding(findingAt(y)), findingAt(y).message] : barAt(x) && describeBar(barAt(x))));
  canvas.onclick = ({ offsetX, offsetY }) => {
    const step = barAt(offsetX)?.longest;
    if (findingAt(offsetY)) openFinding(findingAt(offsetY));
    else if (step) timeline.visit({ begin: step.begin, end: step.end, ranks: [], title: step.name });
  };
  return chart;
}
