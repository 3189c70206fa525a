/* Unpacks what html_values.c packed, and turns a row of spans into a row of pixels. */
const LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
const DIGITS = new Uint8Array(128);
[...LETTERS].forEach((letter, digit) => (DIGITS[letter.charCodeAt(0)] = digit));

function unpackNumbers(text) {
  const numbers = [];
  for (let at = 0, value = 0, weight = 1; at < text.length; at++) {
    const digit = DIGITS[text.charCodeAt(at)];
    value += (digit & 31) * weight;
    weight *= 32;
    if (digit < 32) {
      numbers.push(value);
      value = 0;
      weight = 1;
    }
  }
  return numbers;
}

function unpackSpans(text, labels) {
  const numbers = unpackNumbers(text);
  const spans = [];
  for (let at = 0, begin = 0; at < numbers.length; at += 7) {
    begin += numbers[at] % 2 ? -(numbers[at] - 1) / 2 : numbers[at] / 2;
    spans.push({
      begin,
      end: begin + numbers[at + 1],
      busy: numbers[at + 1] - numbers[at + 2],
      label: labels[numbers[at + 3]],
      count: numbers[at + 4],
      bytes: numbers[at + 5],
      rank: numbers[at + 6] - 1,
    });
  }
  return spans.sort((a, b) => a.begin - b.begin);
}

function unpackArrows(text, tracks) {
  const numbers = unpackNumbers(text);
  const arrows = [];
  for (let at = 0; at < numbers.length; at += 5) {
    const [from, to, begin, length, weight] = numbers.slice(at, at + 5);
    arrows.push({ from: tracks[from], to: tracks[to], begin, end: begin + length, weight });
  }
  return arrows;
}

function* spansBetween(spans, begin, end) {
  for (let at = firstFitting(spans, (span) => span.end >= begin); at < spans.length && spans[at].begin <= end; at++)
    yield spans[at];
}

/* Lays the inner ranges over the outer ones. What is left of an outer one knows the `whole` that it is part of. */
function overlay(outer, inner) {
  const pieces = [...inner];
  for (const span of outer) {
    const density = span.end > span.begin ? span.busy / (span.end - span.begin) : 1;
    let begin = span.begin;
    for (const cover of [...spansBetween(inner, span.begin, span.end), { begin: span.end, end: span.end }]) {
      if (cover.begin > begin)
        pieces.push({ ...span, begin, end: cover.begin, busy: density * (cover.begin - begin), whole: span.whole ?? span });
      begin = Math.max(begin, cover.end);
    }
  }
  return pieces.sort((a, b) => a.begin - b.begin);
}

/* Adds to each pixel's red, green, blue and cover by the time that spans take up in it, so that many short calls show
 * as faintly or as strongly as they deserve. */
function addCover(sums, spans, view, width) {
  const scale = width / (view.end - view.begin);
  for (const span of spansBetween(spans, view.begin, view.end)) {
    const left = Math.max((span.begin - view.begin) * scale, 0);
    const right = Math.min(Math.max((span.end - view.begin) * scale, left + 1e-6), width);
    const density = span.end > span.begin ? span.busy / (span.end - span.begin) : 1;
    const rgb = span.label.rgb;
    for (let x = Math.floor(left); x < right; x++) {
      const cover = (Math.min(x + 1, right) - Math.max(x, left)) * density;
      sums[4 * x] += cover * rgb[0];
      sums[4 * x + 1] += cover * rgb[1];
      sums[4 * x + 2] += cover * rgb[2];
      sums[4 * x + 3] += cover;
    }
  }
}

/* Paints the sources of rows that share one line of pixels. Waiting lies within calls, and takes its part of their colour. */
function paintLine(pixels, rows, view, scratch) {
  const LEAST_ALPHA = 0.35;
  const width = pixels.length / 4;
  const [events, waits] = scratch.map((sums) => sums.fill(0));
  for (const source of rows.flatMap((row) => row.sources)) {
    addCover(events, source.spans, view, width);
    addCover(waits, source.waits, view, width);
  }
  for (let at = 0; at < pixels.length; at += 4) {
    const cover = Math.max(events[at + 3], waits[at + 3]);
    if (cover === 0) continue;
    const waiting = Math.max(waits[at + 3], 1e-30);
    const share = waits[at + 3] / cover;
    for (let channel = at; channel < at + 3; channel++)
      pixels[channel] = ((1 - share) * events[channel]) / cover + (share * waits[channel]) / waiting;
    pixels[at + 3] = 255 * (LEAST_ALPHA + (1 - LEAST_ALPHA) * Math.min(cover / rows.length, 1));
  }
}
