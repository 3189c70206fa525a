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
  real: (value) => String(Number(value.toPrecision(value >= 1000 ? 5 : 3))),
  count: (value) => value.toLocaleString("en-US"),
  nanoseconds: (value) => (value === 0 ? "0 s" : scaled(value, 1000, ["n", "µ", "m", ""], "s")),
  seconds: (value) => figure.nanoseconds(value * 1e9),
  bytes: (value) => scaled(value, 1024, ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"], "B"),
  byteRate: (value) => scaled(value, 1000, DECIMAL_PREFIXES, "B/s"),
  flopRate: (value) => scaled(value, 1000, DECIMAL_PREFIXES, "FLOP/s"),
  percent: (part, whole) => (part > 0 && 100 * part < whole ? "<1%" : `${whole > 0 ? Math.round((100 * part) / whole) : 0}%`),
  counted: (count, noun) => `${figure.count(count)} ${noun}${count === 1 ? "" : "s"}`,
};

/* Such as "step 3" or "steps 3-7". */
const nameStretch = (noun, first, last) => (first === last ? `${noun} ${first}` : `${noun}s ${first}-${last}`);

const greatest = (values, least = 0) => values.reduce((most, value) => Math.max(most, value), least);
const quantile = (values, share) => Float64Array.from(values).sort()[Math.floor(share * (values.length - 1))];

/* The index of the first item that fits, or the number of items. All after it must fit too. */
function firstFitting(items, fits) {
  let low = 0;
  for (let high = items.length; low < high; ) {
    const middle = (low + high) >> 1;
    if (fits(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

/* The least of 1, 2 and 5 times a power of ten that is at least `least`. */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => step >= least);
}
