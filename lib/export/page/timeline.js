/* Draws the timeline: the rows that rows.js lays out, their labels, and the arrows between them. */
const KINDS = {
  wait: "waiting", collective: "collective", point: "point to point", compute: "compute", copy: "copy",
  call: "other call", range: "NVTX range", untimed: "no GPU time", tracer: "tracer",
};
const GUTTER = 190;
const AXIS = 32;
const TIMELINE_HEIGHT = 560;
const ARROWS_DRAWN = 500;
const RANGE_TINTS = [[0, 0, 0], [-8, 26, -22], [38, 22, -74], [-28, 16, 8], [28, 4, -14]];

const shorten = (name, room) => (name.length > room ? `${name.slice(0, room - 1)}…` : name);

class Timeline {
  constructor(data, steps, findings) {
    this.steps = steps;
    this.canvas = byId("timeline");
    this.scroller = byId("timeline-scroller");
    this.labels = data.labels;
    const rangeNames = new Set(data.labels.filter(({ kind }) => kind === "range").map(({ name }) => name));
    this.rangeNumbers = new Map([...rangeNames].map((name, number) => [name, number]));
    this.tracks = data.tracks.map(({ rank, name, isStream, levels }) => {
      const [spans, waits, ...ranges] = levels.map((text) => unpackSpans(text, data.labels));
      return { rank, name, isStream, spans, waits, ranges: ranges.filter((level) => level.length) };
    });
    this.ranks = groupTracks(this.tracks);
    this.culprits = findCulprits(findings);
    this.leaders = [...this.culprits.keys()].slice(0, MOST_LEADERS);
    this.messages = unpackArrows(data.messages.packed, this.tracks);
    this.releases = unpackArrows(data.releases.packed, this.tracks);
    this.whole = { begin: Infinity, end: 1 };
    for (const spans of this.tracks.flatMap((track) => [track.spans, ...track.ranges])) {
      this.whole.begin = Math.min(this.whole.begin, spans[0]?.begin ?? Infinity);
      this.whole.end = Math.max(this.whole.end, spans.at(-1)?.end ?? 0);
    }
    this.whole.begin = Math.min(this.whole.begin, this.whole.end - 1);
    this.view = { ...this.whole };
    this.withArrows = true;
    this.image = document.createElement("canvas");
  }

  layOut() {
    this.rows = layOutRows(this.ranks, this.leaders, this.fits ? TIMELINE_HEIGHT - AXIS : Infinity);
    this.height = AXIS + Math.ceil(this.rows.length ? this.rows.at(-1).top + this.rows.at(-1).height - 1e-6 : 0);
    byId("timeline-space").style.height = `${this.height}px`;
  }

  rangeColour(name) {
    const tint = RANGE_TINTS[this.rangeNumbers.get(name) % RANGE_TINTS.length];
    return channels(this.colours.range).map((value, channel) => value + tint[channel]);
  }

  /* Ranges are named if each has a colour of its own. */
  legend() {
    const named = this.rangeNumbers.size <= RANGE_TINTS.length ? [...this.rangeNumbers.keys()] : [];
    const kinds = Object.keys(KINDS).filter((kind) =>
      this.labels.some((label) => label.kind === kind) && !(kind === "range" && named.length));
    return [
      ...kinds.map((kind) => [KINDS[kind], this.colours[kind]]),
      ...named.map((name) => [`"${shorten(name, 16)}"`, `rgb(${this.rangeColour(name)})`]),
    ];
  }

  get width() {
    return Math.max(this.canvas.clientWidth - GUTTER, 1);
  }

  x(time) {
    return GUTTER + ((time - this.view.begin) / (this.view.end - this.view.begin)) * this.width;
  }

  timeAt(x) {
    return this.view.begin + ((x - GUTTER) / this.width) * (this.view.end - this.view.begin);
  }

  y(top) {
    return AXIS + top - this.scroller.scrollTop;
  }

  draw() {
    const height = Math.min(this.height, TIMELINE_HEIGHT);
    const context = prepareCanvas(this.canvas, height);
    this.colours = Object.fromEntries([...Object.keys(KINDS), "ink", "soft", "line", "stripe", "card"].map(
      (name) => [name, colour(name)]));
    for (const label of this.labels) label.rgb = channels(this.colours[label.kind]);
    for (const label of this.labels.filter(({ kind }) => kind === "range")) label.rgb = this.rangeColour(label.name);
    makeLegend(byId("timeline-legend"), this.legend());
    const rows = this.rows.filter((row) => this.y(row.top + row.height) > AXIS && this.y(row.top) < height);

    this.drawAxis(context, height);
    this.drawSteps(context);
    context.beginPath();
    context.rect(0, AXIS, GUTTER + this.width, height);
    context.clip();
    this.drawNames(context, rows);
    context.beginPath();
    context.rect(GUTTER, AXIS, this.width, height);
    context.clip();
    this.drawRows(context, rows);
    this.drawn = [];
    if (this.withArrows) {
      this.drawArrows(context, this.messages, this.colours.ink, height);
      this.drawArrows(context, this.releases, this.colours.wait, height);
    }
    for (const row of rows.filter(({ height }) => height >= 12)) this.drawLabels(context, row);
    context.fillStyle = this.colours.tracer;
    if (this.moment !== undefined) context.fillRect(Math.round(this.x(this.moment)) - 1, AXIS, 2, height);
  }

  drawAxis(context, height) {
    context.fillStyle = this.colours.stripe;
    context.fillRect(GUTTER, AXIS, this.width, height);
    const step = roundStep(Math.max(((this.view.end - this.view.begin) * 110) / this.width, 1));
    const decimals = Math.max(0, 9 - Math.floor(Math.log10(step)));
    for (let tick = Math.ceil(this.view.begin / step) * step; tick < this.view.end; tick += step) {
      context.fillStyle = this.colours.line;
      context.fillRect(Math.round(this.x(tick)), 4, 1, height);
      drawText(context, `${(tick / 1e9).toFixed(decimals)} s`, this.x(tick) + 5, 8, "left", this.colours.soft);
    }
  }

  /* Steps are numbered once there is room for that. */
  drawSteps(context) {
    const shown = [...spansBetween(this.steps, this.view.begin, this.view.end)];
    for (const step of shown.length < this.width / 12 ? shown : []) {
      const left = Math.max(this.x(step.begin), GUTTER);
      const width = Math.min(this.x(step.end), GUTTER + this.width) - left;
      context.fillStyle = this.colours.line;
      context.fillRect(left, 17, Math.max(width - 1.5, 0), 13);
      const text = [step.name, step.step].find((each) => context.measureText(each).width + 5 < width) ?? "";
      drawText(context, text, left + width / 2, 24, "center", this.colours.ink);
    }
  }

  drawNames(context, rows) {
    let free = -Infinity;
    for (const row of rows) {
      const y = this.y(row.top) + Math.max(Math.min(row.height / 2, 9), 6);
      const finding = this.culprits.get(row.rank.number);
      if (row.startsRank && !row.isFitted && row !== this.rows[0]) {
        context.fillStyle = this.colours.line;
        context.fillRect(0, Math.round(this.y(row.top)) - 4, GUTTER + this.width, 1);
      }
      if (row.startsRank && y >= free && y < TIMELINE_HEIGHT - 5) {
        const name = `${row.rank.isOpen ? "▾" : "▸"} rank ${row.rank.number}`;
        drawText(context, name, 0, y, "left", finding ? this.colours.wait : this.colours.ink);
        if (finding && !row.isFitted) drawBadge(context, finding, context.measureText(name).width + 12, y);
        free = y + (row.height < 12 ? 24 : 0);
      }
      if (row.name && !row.isFitted)
        drawText(context, shorten(row.name, 14), GUTTER - 7, this.y(row.top) + row.nameAt, "right", this.colours.soft);
    }
  }

  /* Rows thinner than a pixel share a line. */
  drawRows(context, rows) {
    const lines = [];
    for (const row of rows) {
      if (row.height < 1 && lines.at(-1)?.[0].top > row.top - 1) lines.at(-1).push(row);
      else lines.push([row]);
    }
    if (!lines.length) return;

    const width = Math.round(this.width);
    const image = new ImageData(width, lines.length);
    const scratch = [new Float32Array(4 * width), new Float32Array(4 * width)];
    lines.forEach((line, at) => paintLine(image.data.subarray(4 * width * at, 4 * width * (at + 1)), line, this.view, scratch));
    Object.assign(this.image, { width, height: lines.length });
    this.image.getContext("2d").putImageData(image, 0, 0);
    context.imageSmoothingEnabled = false;
    lines.forEach((line, at) => {
      const top = Math.round(this.y(line[0].top));
      const height = Math.round(this.y(line.at(-1).top + line[0].height)) - top;
      context.drawImage(this.image, 0, at, width, 1, GUTTER, top, this.width, height - (line[0].height >= 6));
    });
  }

  /* Where the sources of a row overlap, the first one gets its label. */
  drawLabels(context, row) {
    const CHARACTER = 6.4;
    const taken = [];
    for (const span of row.sources.flatMap(({ spans }) => [...spansBetween(spans, this.view.begin, this.view.end)])) {
      const left = Math.max(this.x(span.begin), GUTTER);
      const right = Math.min(this.x(span.end), GUTTER + this.width);
      if (right - left < 6 || span.count > 1 || taken.some(([from, to]) => left < to - 1 && right > from + 1)) continue;
      taken.push([left, right]);
      context.fillStyle = this.colours.card;
      context.fillRect(Math.round(left) - 0.5, this.y(row.top), 1, row.height);
      const room = Math.floor((right - left - 6) / CHARACTER);
      const { name, kind } = span.label;
      const fill = kind === "range" || kind === "untimed" ? this.colours.ink : "#fff";
      if (room >= Math.min(name.length, 5))
        drawText(context, shorten(name, room), left + 4, this.y(row.top) + row.height / 2, "left", fill);
    }
  }

  /* Too many arrows would hide the rows, so they appear as one zooms in. */
  drawArrows(context, arrows, stroke, height) {
    const isRelease = arrows === this.releases;
    const least = isRelease ? (3 * (this.view.end - this.view.begin)) / this.width : 0;
    const shown = arrows.filter(({ from, to, begin, end, weight }) =>
      end >= this.view.begin && begin <= this.view.end && weight >= least &&
      this.y(Math.max(from.middle, to.middle)) >= AXIS && this.y(Math.min(from.middle, to.middle)) <= height);
    if (shown.length > ARROWS_DRAWN) return;

    context.strokeStyle = stroke;
    context.globalAlpha = shown.length > 120 ? 0.3 : isRelease ? 0.7 : 0.45;
    context.beginPath();
    for (const arrow of shown) {
      const [x, y] = [this.x(arrow.end), this.y(arrow.to.middle)];
      const [fromX, fromY] = [this.x(arrow.begin), this.y(arrow.from.middle)];
      const angle = Math.atan2(fromY - y, fromX - x);
      context.moveTo(fromX, fromY);
      context.lineTo(x, y);
      for (const turn of [-0.45, 0.45]) {
        context.moveTo(x, y);
        context.lineTo(x + 6 * Math.cos(angle + turn), y + 6 * Math.sin(angle + turn));
      }
      if (!isRelease) this.drawn.push({ arrow, x, y });
    }
    context.stroke();
    context.globalAlpha = 1;
  }

  rowAt(y) {
    return y >= AXIS && this.rows.find(({ top, height }) => y >= this.y(top) && y < this.y(top + height));
  }

  /* The nearest span, with its source. `level` is "spans" or "waits". */
  spanAt(sources, level, x) {
    const time = this.timeAt(x);
    const distance = ({ span }) => Math.max(span.begin - time, time - span.end, 0);
    return sources.flatMap((source) => [...spansBetween(source[level], this.timeAt(x - 2), this.timeAt(x + 2))].map(
      (span) => ({ span: span.whole ?? span, source }))).sort((a, b) => distance(a) - distance(b))[0] ?? {};
  }

  describe(x, y) {
    const row = x >= GUTTER && this.rowAt(y);
    const { span, source } = row ? this.spanAt(row.sources, "spans", x) : {};
    if (!span) return null;
    const wait = this.spanAt([source], "waits", x).span;
    const message = this.drawn.find((head) => Math.hypot(head.x - x, head.y - y) < 7)?.arrow;
    const time = figure.nanoseconds;
    return [
      span.count > 1 ? `${figure.count(span.count)} events; the longest is ${span.label.name}` : span.label.name,
      `rank ${row.rank.number}, ${source.track.name}`,
      `${time(span.busy)}${span.count > 1 ? ` within ${time(span.end - span.begin)}` : ""}, from ${span.begin / 1e9} s`,
      span.bytes > 0 && figure.bytes(span.bytes),
      span.rank >= 0 && `${span.label.kind === "collective" ? "root" : "peer"}: rank ${span.rank}`,
      wait && (wait.count > 1 ? `${time(wait.busy)} in ${wait.count} waits, the longest caused by rank ${wait.rank}`
        : `${time(wait.busy)} of waiting, caused by rank ${wait.rank}`),
      message && `message of ${figure.bytes(message.weight)} from rank ${message.from.rank}`,
      span.label.kind === "untimed" && "Its GPU time is unknown; this is the call that launched it.",
      span.label.cutShort && "It had not ended when the trace did.",
    ];
  }
}
