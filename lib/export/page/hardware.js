/* The links between ranks, and the health of the GPUs. */

/* Tells the links that a finding means: those between its ranks, or all of its one rank. A slow link holds up its
 * neighbours and the way back a little, so only those count that lose at least half as much as the worst. */
function linksOfFinding({ ranks }, rows) {
  const named = new Set(ranks);
  const own = rows.filter(({ from, to }) => named.has(from) + named.has(to) >= Math.min(named.size, 2));
  const worst = greatest(own.map((row) => row.slowness ?? 0), 1);
  return own.filter((row) => row.slowness > (1 + worst) / 2);
}

function showLinks(table, findings) {
  if (!table.count) return byId("links-part").remove();
  const rows = rowsOf(table);
  const slow = new Set(findings.filter(({ kind }) => kind === "slow_link").flatMap((finding) => linksOfFinding(finding, rows)));
  const fastest = greatest(rows.map((row) => row.bandwidth ?? 0), 1);
  const rate = table.columns.find((column) => column.key === "bandwidth");
  const slowness = table.columns.find((column) => column.key === "slowness");
  const meter = { ...rate, heading: rate.heading && "", draw: (row) => element("td", "", rate.cells[row] === null ? "" : makeMeter(rate.cells[row] / fastest)) };
  if (slowness.cells.some((value) => value !== null)) slowness.heading = "slowness";
  drawTable(byId("links"), {
    ...table,
    columns: table.columns.flatMap((column) => (column === rate ? [rate, meter] : [column])),
    isAlarming: (row) => slow.has(rows[row]),
  });
  byId("links-note").textContent = `The slowest come first. Slowness is a link's time over that of like links. ${describeRest(table)}`;
}

function showGpus(table) {
  if (!table.count) return byId("gpus-part").remove();
  const rows = rowsOf(table);
  const sick = rows.filter((row) => row.symptoms).length;
  const unread = rows.filter((row) => !row.model).length;
  drawTable(byId("gpus"), { ...table, isAlarming: (row) => rows[row].symptoms });
  byId("gpus-note").textContent = [
    sick ? `${sick} of ${figure.counted(table.total, "GPU")} ${sick === 1 ? "has" : "have"} symptoms.` : "No GPU shows a symptom.",
    unread ? `Clocks, temperature and errors were not read for ${unread === table.count ? "any" : unread}.` : "",
    table.total > ROWS_DRAWN ? `The first ${ROWS_DRAWN} are shown.` : "",
  ].join(" ");
}
