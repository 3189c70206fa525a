/* Draws the timeline: a row for each thread and stream, with its NVTX ranges above it. */
const KINDS = {
  wait: "waiting", collective: "collective", point: "point to point", compute: "compute", copy: "copy",
  call: "other call", range: "NVTX range", untimed: "no GPU time", tracer: "tracer",
};
const GUTTER = 138;
const AXIS = 22;
const TIMELINE_HEIGHT = 560;
const ARROWS_DRAWN = 500;
const RANGE_TINTS = [[0, 0, 0], [-8, 26, -22], [38, 22, -74], [-28, 16, 8], [28, 4, -14]];

const shorten = (name, room) => (name.length > room ? `${name.slice(0, room - 1)}…` : name);

class Timeline {
  constructor(data) {
    this.canvas = byId("timeline");
    this.scroller = byId("timeline-scroller");
    this.labels = data.labels;
    const rangeNames = new Set(data.labels.filter(({ kind }) => kind === "range").map(({ name }) => name));
    this.rangeNumbers = new Map([...rangeNames].map((name, number) => [name, number]));
    this.tracks = data.tracks.map(({ rank, name, levels }) => {
      const [spans, waits, ...ranges] = levels.map((text) => unpackSpans(text, data.labels));
      return { rank, name, spans, waits, ranges: ranges.filter((level) => level.length) };
    });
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

  /* Fitting all ranks on the screen leaves no room for ranges. */
  layOut(fit) {
    const room = TIMELINE_HEIGHT - AXIS;
    const fitted = Math.min(room / this.tracks.length, 24);
    this.fits = fit;
    this.rows = [];
    const tall = this.tracks.length <= 8 ? 1.25 : 1;
    let top = 0;
    this.tracks.forEach((track, index) => {
      const startsRank = this.tracks[index - 1]?.rank !== track.rank;
      if (startsRank && !fit) top += 6;
      const levels = fit ? [] : track.ranges.map((spans) => ({ spans, waits: [], height: 14 * tall }));
      if (fit || track.spans.length) levels.push({ spans: track.spans, waits: track.waits, height: fit ? fitted : 20 * tall });
      levels.forEach((level, depth) => {
        this.rows.push({ ...level, track, top, startsRank: startsRank && depth === 0, isLast: level === levels.at(-1) });
        track.middle = top + level.height / 2;
        top += level.height;
      });
    });
    this.height = Math.ceil(top - 1e-6) + AXIS;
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
  }

  drawAxis(context, height) {
    context.fillStyle = this.colours.stripe;
    context.fillRect(GUTTER, AXIS, this.width, height);
    const step = roundStep(Math.max(((this.view.end - this.view.begin) * 110) / this.width, 1));
    const decimals = Math.max(0, 9 - Math.floor(Math.log10(step)));
    for (let tick = Math.ceil(this.view.begin / step) * step; tick < this.view.end; tick += step) {
      context.fillStyle = this.colours.line;
      context.fillRect(Math.round(this.x(tick)), 4, 1, height);
      drawText(context, `${(tick / 1e9).toFixed(decimals)} s`, this.x(tick) + 5, 10, "left", this.colours.soft);
    }
  }

  drawNames(context, rows) {
    let free = -Infinity;
    for (const row of rows) {
      const y = this.y(row.top) + Math.max(row.height / 2, 6);
      if (row.startsRank && !this.fits && row !== this.rows[0]) {
        context.fillStyle = this.colours.line;
        context.fillRect(0, Math.round(this.y(row.top)) - 4, GUTTER + this.width, 1);
      }
      if (row.startsRank && y >= free && y < TIMELINE_HEIGHT - 5) {
        drawText(context, `rank ${row.track.rank}`, 0, y, "left", this.colours.ink);
        free = y + (row.height < 12 ? 24 : 0);
      }
      if (row.isLast && row.height >= 12)
        drawText(context, shorten(row.track.name, 12), GUTTER - 7, y, "right", this.colours.soft);
    }
  }

  /* Rows thinner than a pixel share a line. */
  drawRows(context, rows) {
    const perLine = Math.ceil(1 / (rows[0]?.height ?? 1));
    const lines = [];
    for (let at = 0; at < rows.length; at += perLine) lines.push(rows.slice(at, at + perLine));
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

  drawLabels(context, row) {
    const CHARACTER = 6.4;
    for (const span of spansBetween(row.spans, this.view.begin, this.view.end)) {
      const left = Math.max(this.x(span.begin), GUTTER);
      const width = Math.min(this.x(span.end), GUTTER + this.width) - left;
      if (width < 6 || span.count > 1) continue;
      context.fillStyle = this.colours.card;
      context.fillRect(Math.round(left) - 0.5, this.y(row.top), 1, row.height);
      const room = Math.floor((width - 6) / CHARACTER);
      const { name, kind } = span.label;
      const fill = kind === "range" || kind === "untimed" ? this.colours.ink : "#fff";
      if (room >= Math.min(name.length, 5))
        drawText(context, shorten(name, room), left + 4,
          this.y(row.top) + row.height / 2, "left", fill);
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
    context.globalAlpha = shown.length > 120 ? 0.3 : 0.7;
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

  spanAt(spans, x) {
    const time = this.timeAt(x);
    const distance = (span) => Math.max(span.begin - time, time - span.end, 0);
    return [...spansBetween(spans, this.timeAt(x - 2), this.timeAt(x + 2))].sort((a, b) => distance(a) - distance(b))[0];
  }

  describe(x, y) {
    const row = this.rows.find(({ top, height }) => y >= this.y(top) && y < this.y(top + height));
    const span = x >= GUTTER && y >= AXIS && row && this.spanAt(row.spans, x);
    if (!span) return null;
    const wait = this.spanAt(row.waits, x);
    const message = this.drawn.find((head) => Math.hypot(head.x - x, head.y - y) < 7)?.arrow;
    const time = figure.nanoseconds;
    return [
      span.count > 1 ? `${figure.count(span.count)} events; the longest is ${span.label.name}` : span.label.name,
      `rank ${row.track.rank}, ${row.track.name}`,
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
