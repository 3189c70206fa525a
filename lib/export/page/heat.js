/* The heat map of ranks by steps. A job without steps has slices of time in their place. */

/* In the order of html_overview.c. */
const HEAT_MEASURES = [
  { title: "Work", words: "of work", hue: "collective", note: "Time in which no other rank held it up." },
  { title: "Waiting", words: "of waiting", hue: "wait", note: "Time for which it waited for other ranks." },
  { title: "Waiting caused", words: "of waiting caused", hue: "wait", note: "How long the others waited because of it, in sum." },
];
const MOST_HEAT_LINES = 96;

/* A cell is the time for one step, or the share of a slice. `from` and `to` are its place on the axis. */
function readHeatColumns(columns, steps) {
  let next = steps[0]?.step;
  return columns.map((column, index) => {
    if (!steps.length) {
      const name = `${figure.nanoseconds(column.begin)} to ${figure.nanoseconds(column.end)}`;
      return { ...column, index, name, from: column.begin, to: column.end, unit: column.end - column.begin };
    }
    const from = next;
    next += column.steps;
    return { ...column, index, name: nameStretch("step", from, next - 1), from, to: next, unit: column.steps, isWarmUp: index === 0 };
  }).filter((column) => column.unit > 0);
}

class Heat {
  constructor(data, steps, culprits) {
    Object.assign(this, { steps, culprits, ranks: data.ranks, canvas: byId("heat") });
    this.columns = readHeatColumns(data.columns, steps);
    this.cells = unpackNumbers(data.cells);
    this.stride = data.columns.length;
    this.block = Math.ceil(this.ranks.length / MOST_HEAT_LINES);
    this.lineCount = Math.ceil(this.ranks.length / this.block);
    this.lineHeight = Math.max(Math.min(Math.floor(200 / this.lineCount), 17), 2);
  }

  /* A line that joins several ranks shows the one with the most, so that a single slow rank stays in sight. */
  cell(line, column) {
    let most = { value: -1 };
    for (let at = line * this.block; at < Math.min((line + 1) * this.block, this.ranks.length); at++) {
      const value = this.cells[HEAT_MEASURES.length * (at * this.stride + column.index) + this.measure] / column.unit;
      if (value > most.value) most = { value, rank: this.ranks[at] };
    }
    return most;
  }

  say(value) {
    return this.steps.length ? figure.nanoseconds(Math.round(value)) : figure.percent(value, 1);
  }

  /* The scale spans at least the usual step, so that slight differences look slight. A few wild steps do not stretch it. */
  scale(grid) {
    const steady = grid.filter((_, at) => !this.columns[at].isWarmUp);
    const peaks = (steady.length ? steady : grid).map((values) => greatest(values));
    const usual = this.steps.length ? 1e9 * quantile(this.steps.map((step) => step.each), 0.5) : 1;
    return Math.max(Math.min(greatest(peaks), Math.max(1.5 * quantile(peaks, 0.9), 4 * usual)), usual);
  }

  draw() {
    const { columns, lineHeight, lineCount } = this;
    const height = lineCount * lineHeight;
    const context = prepareCanvas(this.canvas, height + 26);
    context.translate(0, 6);
    this.axis = acrossAxis(this.canvas, columns[0].from, columns.at(-1).to);
    const grid = columns.map((column) => Array.from({ length: lineCount }, (_, line) => this.cell(line, column).value));
    const most = this.scale(grid);
    const hue = colour(HEAT_MEASURES[this.measure].hue);
    context.fillStyle = colour("stripe");
    context.fillRect(CHART_LEFT, 0, this.axis.width, height);
    context.fillStyle = hue;
    columns.forEach((column, at) => {
      const [left, right] = [this.axis.x(column.from), this.axis.x(column.to)];
      const width = Math.max(Math.round(right) - Math.round(left) - (this.axis.width / columns.length > 6), 1);
      grid[at].forEach((value, line) => {
        context.globalAlpha = Math.min(value / most, 1) * (column.isWarmUp ? WARM_UP_ALPHA : 1);
        context.fillRect(Math.round(left), line * lineHeight, width, lineHeight - (lineHeight > 6));
      });
    });
    context.globalAlpha = 1;
    this.drawRanks(context);
    if (this.steps.length) drawStepNumbers(context, this.axis, this.steps, height + 12);
    else this.drawTimes(context, height + 12);

    const ramp = element("i", "ramp");
    ramp.style.background = `linear-gradient(to right, ${colour("stripe")}, ${hue})`;
    const top = `${this.say(most)}${greatest(grid.flat()) > most ? " or more" : ""} ${this.steps.length ? "a step" : "of the time"}`;
    byId("heat-legend").replaceChildren(element("span", "", "0", ramp, top));
  }

  /* The culprits are named first, and then others wherever there is room. */
  drawRanks(context) {
    const every = 2 ** Math.ceil(Math.log2(Math.max(((this.lineHeight < 12 ? 22 : 12) * this.block) / this.lineHeight, 1)));
    const blamed = [...this.culprits.keys()].slice(0, MOST_LEADERS).map((rank) => this.ranks.indexOf(rank)).filter((at) => at >= 0);
    const taken = [];
    for (const at of [...blamed, ...[...this.ranks.keys()].filter((each) => each % every === 0)]) {
      const y = (Math.floor(at / this.block) + 0.5) * this.lineHeight;
      if (taken.some((other) => Math.abs(other - y) < 12)) continue;
      taken.push(y);
      drawText(context, `rank ${this.ranks[at]}`, CHART_LEFT - 8, y, "right", colour(this.culprits.has(this.ranks[at]) ? "wait" : "soft"));
    }
  }

  drawTimes(context, y) {
    const every = Math.ceil((this.columns.length * 70) / this.axis.width);
    for (const column of this.columns.filter((_, at) => at % every === 0))
      drawText(context, figure.nanoseconds(column.begin), this.axis.x(column.from), y, "left", colour("soft"));
  }

  cellAt(x, y) {
    const line = Math.floor((y - 6) / this.lineHeight);
    const column = this.columns.find((each) => x >= this.axis.x(each.from) && x < this.axis.x(each.to));
    return column && line >= 0 && line < this.lineCount ? { column, ...this.cell(line, column) } : null;
  }
}

function showHeat({ heat: data, summary }, steps, findings, timeline) {
  const heat = new Heat(data, steps, timeline.culprits);
  if (!heat.columns.length || !heat.ranks.length) return byId("heat-part").remove();
  byId("heat-title").textContent = steps.length ? "Ranks by step" : "Ranks over time";

  /* A change that all ranks share shows in their work. Anything else shows best in who is waited for, if anyone is. */
  const showsInWork = summary.wait_seconds === 0 || (findings[0]?.culprits.length === 0 && ["slowdown", "stall"].includes(findings[0].kind));
  makeTabs(byId("heat-tabs"), HEAT_MEASURES, (measure) => {
    heat.measure = HEAT_MEASURES.indexOf(measure);
    byId("heat-note").textContent = [
      measure.note,
      heat.block > 1 ? `Each line has the highest of ${heat.block} ranks.` : "",
      "Click to open that place in the timeline.",
    ].join(" ");
    heat.draw();
  }, showsInWork ? 0 : 2);
  onRedraw(() => heat.draw());

  showTips(heat.canvas, (x, y) => {
    const cell = heat.cellAt(x, y);
    return cell && [
      `rank ${cell.rank}, ${cell.column.name}`,
      `${heat.say(cell.value)} ${HEAT_MEASURES[heat.measure].words}${cell.column.steps > 1 ? " a step" : ""}`,
    ];
  });
  heat.canvas.onclick = ({ offsetX, offsetY }) => {
    const { column, rank } = heat.cellAt(offsetX, offsetY) ?? {};
    if (column) timeline.visit({ begin: column.begin, end: column.end, ranks: [rank], title: `rank ${rank}, ${column.name}` });
  };
  return heat;
}
