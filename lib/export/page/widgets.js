/* The parts that the views share: elements, tabs, legends, canvases and the tool tip. */
const byId = (id) => document.getElementById(id);
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const channels = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));

/* Strings among the children become text nodes, so no name is ever read as markup. */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function makeTabs(parent, items, choose, first = 0) {
  const buttons = items.map((item) => element("button", "", item.title));
  buttons.forEach((button, index) => {
    button.onclick = () => {
      buttons.forEach((other) => other.setAttribute("aria-pressed", other === button));
      choose(items[index]);
    };
  });
  parent.append(...buttons);
  buttons[first]?.click();
}

function makeToggle(id, pressed, apply) {
  const set = (value) => {
    byId(id).setAttribute("aria-pressed", value);
    byId(id).onclick = () => set(!value);
    apply(value);
  };
  set(pressed);
}

function makeBar(share, fill) {
  const bar = element("i");
  bar.style.width = `${100 * Math.min(share, 1)}%`;
  if (fill) bar.style.background = fill;
  return bar;
}

const makeMeter = (share) => element("span", "meter", makeBar(share));

function makeLegend(parent, entries) {
  parent.replaceChildren(...entries.map(([text, fill]) => {
    const swatch = element("i");
    swatch.style.background = fill;
    return element("span", "", swatch, text);
  }));
}

/* Clears a canvas, and returns a context that draws in CSS pixels. */
function prepareCanvas(canvas, height) {
  canvas.style.height = `${height}px`;
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "11px system-ui, sans-serif";
  context.textBaseline = "middle";
  return context;
}

function drawText(context, text, x, y, align, fill) {
  context.textAlign = align;
  context.fillStyle = fill;
  context.fillText(text, x, y);
}

/* The number of a finding, as on its card. */
function drawBadge(context, number, x, y) {
  context.fillStyle = colour("wait");
  context.beginPath();
  context.arc(x, y, 7.5, 0, 2 * Math.PI);
  context.fill();
  drawText(context, number, x, y + 0.5, "center", "#fff");
}

function onRedraw(draw) {
  addEventListener("resize", draw);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
}

/* `describe` gives the lines of the tip for a point on the canvas, or nothing. */
function showTips(canvas, describe) {
  const tip = byId("tip");
  canvas.addEventListener("pointerleave", () => (tip.hidden = true));
  canvas.addEventListener("pointermove", (event) => {
    const lines = event.buttons ? null : describe(event.offsetX, event.offsetY);
    tip.hidden = !lines;
    if (!lines) return;
    tip.replaceChildren(...lines.filter(Boolean).map((line) => element("div", "", line)));
    tip.style.left = "0";
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
    const below = event.clientY + 18 + tip.offsetHeight < innerHeight;
    tip.style.top = `${below ? event.clientY + 18 : event.clientY - tip.offsetHeight - 10}px`;
  });
}
