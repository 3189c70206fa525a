/* Zooms and moves the timeline, and says what it leaves out. */
function describeDetail(data, view) {
  const notes = [];
  if (data.grain > 0) notes.push(`Events shorter than ${figure.nanoseconds(data.grain)} are merged.`);
  if (data.messages.kept < data.messages.total)
    notes.push(`Arrows show ${figure.count(data.messages.kept)} of ${figure.counted(data.messages.total, "message")}.`);
  if (notes.length)
    notes.push(`For more detail, make a page with --from ${Math.floor(view.begin / 1e3) / 1e6} --to ${Math.ceil(view.end / 1e3) / 1e6}`);
  byId("timeline-note").textContent = notes.join(" ");
}

function listenToPointer(timeline, zoom, move) {
  const { canvas } = timeline;
  canvas.addEventListener("wheel", (event) => {
    const sideways = Math.abs(event.deltaX) > Math.abs(event.deltaY);
    if (event.ctrlKey || event.metaKey) zoom(Math.exp(Math.max(-0.4, Math.min(0.4, event.deltaY / 100))), event.offsetX);
    else if (sideways) move(event.deltaX);
    else return;
    event.preventDefault();
  }, { passive: false });
  canvas.ondblclick = (event) => event.offsetX >= GUTTER && zoom(event.shiftKey ? 4 : 0.25, event.offsetX);

  let grabbed = null;
  canvas.onpointerdown = (event) => {
    if (event.offsetX < GUTTER) return;
    grabbed = event.clientX;
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onlostpointercapture = () => (grabbed = null);
  canvas.onpointermove = (event) => {
    canvas.style.cursor = event.offsetX < GUTTER ? "pointer" : "";
    if (grabbed === null) return;
    move(grabbed - event.clientX);
    grabbed = event.clientX;
  };
  canvas.onkeydown = (event) => ({
    w: () => zoom(0.7), s: () => zoom(1 / 0.7), a: () => move(-80), d: () => move(80),
  })[event.key.toLowerCase()]?.();
}

/* Returns the timeline, with `visit`, by which the other views open a place in it. */
function showTimeline(data, steps, findings) {
  const SHORTEST_VIEW = 100;
  const MOST_RANKS_UNFITTED = 16;
  const timeline = new Timeline(data, steps, findings);
  const { whole } = timeline;
  let frame = 0;
  const redraw = () => {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(() => {
      timeline.draw();
      describeDetail(data, timeline.view);
    });
  };
  const show = (begin, length) => {
    length = Math.min(Math.max(length, SHORTEST_VIEW), whole.end - whole.begin);
    begin = Math.max(whole.begin, Math.min(begin, whole.end - length));
    timeline.view = { begin, end: begin + length };
    redraw();
  };
  const length = () => timeline.view.end - timeline.view.begin;
  const move = (pixels) => show(timeline.timeAt(GUTTER + pixels), length());
  const zoom = (factor, x = GUTTER + timeline.width / 2) => {
    const pivot = timeline.timeAt(x);
    if (factor > 1 || length() > SHORTEST_VIEW) show(pivot - (pivot - timeline.view.begin) * factor, length() * factor);
  };

  byId("zoom-in").onclick = () => zoom(0.5);
  byId("zoom-out").onclick = () => zoom(2);
  byId("zoom-all").onclick = () => {
    byId("timeline-place").textContent = "";
    show(whole.begin, Infinity);
  };
  makeToggle("show-arrows", true, (pressed) => {
    timeline.withArrows = pressed;
    redraw();
  });
  const layOut = () => {
    timeline.layOut();
    redraw();
  };
  makeToggle("fit-rows", timeline.ranks.length > MOST_RANKS_UNFITTED, (pressed) => {
    timeline.fits = pressed;
    layOut();
  });
  makeToggle("open-ranks", false, (pressed) => {
    for (const rank of timeline.ranks) rank.isOpen = pressed;
    layOut();
  });
  timeline.canvas.onclick = (event) => {
    const row = event.offsetX < GUTTER && timeline.rowAt(event.offsetY);
    if (!row) return;
    row.rank.isOpen = !row.rank.isOpen;
    layOut();
  };
  timeline.visit = ({ begin, end, moment, ranks, title }) => {
    timeline.leaders = [...ranks, ...timeline.culprits.keys()].slice(0, MOST_LEADERS);
    timeline.moment = moment;
    timeline.scroller.scrollTop = 0;
    layOut();
    show(begin - (end - begin) / 50, (end - begin) * 1.04);
    byId("timeline-place").textContent = title;
    byId("timeline-part").scrollIntoView({ block: "nearest" });
  };
  listenToPointer(timeline, zoom, move);
  timeline.scroller.onscroll = redraw;
  onRedraw(redraw);

  /* Start-up and shut-down are often most of a short run, so begin with the steps, or the part that communicates. */
  const [begin, end] = steps.length ? [steps[0].begin, steps.at(-1).end] : data.focus;
  if (end > begin) show(begin - (end - begin) / 100, (end - begin) * 1.02);
  timeline.draw();
  showTips(timeline.canvas, (x, y) => timeline.describe(x, y));
  return timeline;
}
