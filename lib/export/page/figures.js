/* Numbers as people read them, in the units of the text report. */
function scaled(value, step, prefixes, unit) {
  let power = 0;
  for (; power + 1 < prefixes.length && value >= step - 0.5; power++) value /= step;
  return `${Number(value.toPrecision(value >= 1000 ? 4 : 3))} ${prefixes[power]}${unit}`;
}

const DECIMAL_PREFIXES = ["", "k", "M", "G", "T", "P", "E"];
const figure = {
  text: String,
  number: String,
  count: (value) => value.toLocaleString("en-US"),
  nanoseconds: (value) => (value === 0 ? "0 s" : scaled(value, 1000, ["n", "µ", "m", ""], "s")),
  seconds: (value) => figure.nanoseconds(value * 1e9),
  bytes: (value) => scaled(value, 1024, ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"], "B"),
  byteRate: (value) => scaled(value, 1000, DECIMAL_PREFIXES, "B/s"),
  flopRate: (value) => scaled(value, 1000, DECIMAL_PREFIXES, "FLOP/s"),
  percent: (part, whole) => (part > 0 && 100 * part < whole ? "<1%" : `${whole > 0 ? Math.round((100 * part) / whole) : 0}%`),
  counted: (count, noun) => `${figure.count(count)} ${noun}${count === 1 ? "" : "s"}`,
};

/* The least of 1, 2 and 5 times a power of ten that is at least `least`. */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => step >= least);
}
