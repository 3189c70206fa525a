/* The findings: their cards, the ranks that they blame, and the place in the timeline that shows each best. */

/* A finding that concerns every rank blames none. Nor does that of a check: its rank is only where the first case was
 * seen, as in "rank 0 called it, but rank 1 never did". The chief rank comes first. */
function readFindings(rows, summary) {
  return rows.map((row, index) => {
    const blames = row.moment === null && row.ranks.length < Math.max(summary.traced_ranks, 2);
    const culprits = blames ? [...row.ranks].sort((a, b) => (b === row.rank) - (a === row.rank)) : [];
    return { ...row, number: index + 1, culprits };
  });
}

/* Maps each rank that is blamed to the number of the first finding that does so, in the order of the findings. */
function findCulprits(findings) {
  const culprits = new Map();
  for (const finding of findings)
    for (const rank of finding.culprits) if (!culprits.has(rank)) culprits.set(rank, finding.number);
  return culprits;
}

const holdsStep = (row, number) => row.step <= number && number <= row.last;
const withoutWarmUp = (rows) => (rows.every((row) => row.isWarmUp) ? rows : rows.filter((row) => !row.isWarmUp));

function stepsOfFinding(finding, steps) {
  if (finding.stalled.length) return steps.filter((row) => finding.stalled.some((number) => holdsStep(row, number)));
  return finding.first_step === null ? [] : steps.filter((row) => row.last >= finding.first_step && row.step <= finding.last_step);
}

/* A fault may strike only every few steps, so the typical step is the median of those that are longer than the mean. */
function typicalStep(sorted) {
  const steady = withoutWarmUp(sorted);
  const mean = steady.reduce((sum, row) => sum + row.each, 0) / steady.length;
  return steady[(firstFitting(steady, (row) => row.each >= mean) + steady.length - 1) >> 1];
}

/* A stall is shown by its longest step. What lasts is shown by a typical one, since the whole stretch would be a blur.
 * Either way, the steps before and after it are there to compare. */
function placeOfFinding(finding, steps, whole) {
  const AROUND_A_MOMENT = 5e6;
  if (finding.moment !== null) {
    const margin = Math.max(Math.min(finding.seconds * 1e9, (whole.end - whole.begin) / 20), AROUND_A_MOMENT);
    const { moment, ranks } = finding;
    return { begin: moment - margin, end: moment + margin, moment, ranks, words: "its first case" };
  }
  const hasTime = finding.end > finding.begin;
  const own = (hasTime ? stepsOfFinding(finding, steps) : [...steps]).sort((a, b) => a.each - b.each);
  if (!own.length) return hasTime ? { begin: finding.begin, end: finding.end } : whole;
  const chosen = finding.kind === "stall" ? own.at(-1) : typicalStep(own);
  const at = steps.indexOf(chosen);
  return { begin: (steps[at - 1] ?? chosen).begin, end: (steps[at + 1] ?? chosen).end, words: `around ${chosen.name}` };
}

function titleOfFinding({ kind, cause, culprits, first_step: first, last_step: last, stalled }) {
  const spaced = (name) => name.replaceAll("_", " ").replace(/\b(gpu|cpu|io)\b/g, (word) => (word === "io" ? "I/O" : word.toUpperCase()));
  const name = spaced(kind);
  return [
    name[0].toUpperCase() + name.slice(1),
    culprits.length > 4 ? figure.counted(culprits.length, "rank")
      : culprits.length > 0 && `rank${culprits.length > 1 ? "s" : ""} ${[...culprits].sort((a, b) => a - b).join(", ")}`,
    cause && cause !== "unknown" && spaced(cause),
    first !== null && stalled.length < 2 && nameStretch("step", first, last),
  ].filter(Boolean).join(" · ");
}

function makePath(path) {
  const frames = path.map((frame) => element("li", "", `${frame.function}  ${frame.file}${frame.line ? `:${frame.line}` : ""}`));
  return element("details", "", element("summary", "", "Call path"), element("ol", "", ...frames));
}

function makeCard(finding, open) {
  const card = element("div", `finding linked${finding.severity === "advice" ? " hint" : ""}`,
    finding.gain_seconds > 0 ? element("b", "", figure.seconds(finding.gain_seconds), element("small", "", "to gain")) : element("b", "", finding.severity),
    element("div", "",
      element("h2", "", element("span", "badge", finding.number), titleOfFinding(finding)),
      element("p", "", finding.message),
      element("p", "advice", finding.advice),
      finding.path.length > 1 ? makePath(finding.path) : ""),
    element("button", "", "Show in timeline"));
  /* Whoever selects some of its text, or unfolds its path, wants to stay. */
  card.onclick = ({ target }) => (target.closest("button") || (!target.closest("details") && getSelection().isCollapsed)) && open(finding);
  return card;
}

/* Returns the function that opens a finding's place. */
function showFindings(findings, { doubts, summary }, steps, timeline) {
  const FIRST = 3;
  const NOTABLE_WAITING = 0.1;
  const open = (finding) => {
    const place = placeOfFinding(finding, steps, timeline.whole);
    cards.forEach((card, index) => card.setAttribute("aria-current", findings[index] === finding));
    const title = [`Finding ${finding.number}: ${titleOfFinding(finding)}`, place.words].filter(Boolean).join("; ");
    timeline.visit({ ranks: finding.culprits, ...place, title });
  };
  const cards = findings.map((finding) => makeCard(finding, open));
  const more = element("button", "", `Show ${cards.length - FIRST} more`);
  more.onclick = () => more.replaceWith(...cards.slice(FIRST));
  byId("findings").append(...cards.slice(0, FIRST), cards.length > FIRST ? more : "");
  const remark = summary.wait_seconds > NOTABLE_WAITING * summary.rank_seconds ? " Ranks do wait, though: the heat map says for whom." : "";
  if (!cards.length) byId("findings").append(element("div", "finding none", `No findings.${remark}`));
  byId("doubts").append(...doubts.map((doubt) => element("li", "", doubt.message)));
  return open;
}
