/* Lays out the rows of the timeline. A row draws one or more sources: the spans of a track, with the waiting in them.
 *
 *     folded   the host, with its innermost NVTX range above its calls; the GPU, with compute above communication
 *     open     each thread and stream, with each level of its ranges
 *     fitted   one row, as thin as it must be for all ranks to be seen at once */
const MOST_LEADERS = 6;
const RANK_GAP = 7;

const sourceOf = (track, spans = track.spans, waits = track.waits) => ({ track, spans, waits });
const communicates = (span) => ["collective", "point", "untimed"].includes(span.label.kind);
const busyTime = (spans) => spans.reduce((sum, span) => sum + span.busy, 0);

function groupTracks(tracks) {
  const ranks = new Map();
  for (const track of tracks) {
    if (!ranks.has(track.rank)) ranks.set(track.rank, { number: track.rank, threads: [], streams: [], isOpen: false });
    ranks.get(track.rank)[track.isStream ? "streams" : "threads"].push(track);
  }
  return [...ranks.values()].sort((a, b) => a.number - b.number);
}

/* Each of the three shapes gives groups of strips. A group has a name, and each of its strips becomes a row. */
function foldedGroups({ threads, streams }) {
  const [ranged] = threads.filter((track) => track.ranges.length).sort((a, b) => busyTime(b.ranges[0]) - busyTime(a.ranges[0]));
  const computing = streams.map((track) => sourceOf(track, track.spans.filter((span) => !communicates(span)), []));
  return [
    { name: "host", strips: [ranged ? [sourceOf(ranged, ranged.ranges.reduce(overlay), [])] : [], threads.map((track) => sourceOf(track))] },
    { name: "GPU", strips: [computing, streams.map((track) => sourceOf(track, track.spans.filter(communicates)))] },
  ];
}

function openGroups({ threads, streams }) {
  return [...threads, ...streams].map((track) => ({
    name: track.name,
    strips: [...track.ranges.map((spans) => [sourceOf(track, spans, [])]), [sourceOf(track)]],
  }));
}

/* A host that only launches and synchronizes would grey out the work of its GPU. */
function fittedGroups({ threads, streams }) {
  const tracks = [...streams, ...threads.filter((track) => !streams.length || track.waits.length)];
  return [{ name: "", strips: [tracks.map((track) => sourceOf(track))] }];
}

function groupsOf(rank, shape) {
  rank.shapes ??= new Map();
  if (!rank.shapes.has(shape)) {
    const groups = shape(rank);
    for (const group of groups)
      group.strips = group.strips.map((sources) => sources.filter(({ spans, waits }) => spans.length + waits.length > 0)).filter((sources) => sources.length);
    rank.shapes.set(shape, groups.filter((group) => group.strips.length));
  }
  return rank.shapes.get(shape);
}

/* Adds the rows of a rank, and returns where they end. `fitted` is the height of its one row, or 0. An arrow meets a
 * track in the lowest row that draws it. */
function addRank(rows, rank, top, fitted) {
  const first = rows.length;
  for (const track of [...rank.threads, ...rank.streams]) track.middle = top + fitted / 2;
  for (const { name, strips } of groupsOf(rank, fitted ? fittedGroups : rank.isOpen ? openGroups : foldedGroups)) {
    const height = fitted || (strips.length > 1 ? 15 : 20);
    if (rows.length > first) top += 3;
    for (const sources of strips) {
      rows.push({
        rank, sources, top, height, isFitted: fitted > 0, startsRank: rows.length === first,
        name: sources === strips[0] ? name : "", nameAt: (height * strips.length) / 2,
      });
      for (const { track } of sources) track.middle = top + height / 2;
      top += height;
    }
  }
  return top;
}

/* The `leaders` come first. Unless `room` is infinite, the folded ranks after them share what they leave of it. */
function layOutRows(ranks, leaders, room) {
  const first = [...new Set(leaders)].flatMap((number) => ranks.filter((rank) => rank.number === number));
  const rest = ranks.filter((rank) => !first.includes(rank));
  const rows = [];
  let top = first.reduce((end, rank) => addRank(rows, rank, end + RANK_GAP, 0), 0);
  const share = Math.min(Math.max(room - top - RANK_GAP, room / 3) / rest.length, 24);
  let followsFitted = false;
  for (const rank of rest) {
    const isFitted = room < Infinity && !rank.isOpen;
    top = addRank(rows, rank, top + (isFitted && followsFitted ? 0 : RANK_GAP), isFitted ? share : 0);
    followsFitted = isFitted;
  }
  return rows;
}
