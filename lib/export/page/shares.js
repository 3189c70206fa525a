/* Where the time went, and the efficiencies. */
const PART_COLOURS = {
  computing: "compute", waiting: "wait", transfer: "collective", communication: "collective", "MPI file I/O": "copy",
  "awaiting the GPU": "point", "other calls": "call", "unfinished calls": "caution", commtrace: "tracer",
  "idle or copying": "call", "left out": "line", shutdown: "range",
};

function showTime(rows) {
  const LEAST_NAMED = 0.005;
  if (!rows.length) return byId("time-part").remove();
  const fill = (row) => `var(--${row.side === "host" && row.part === "computing" ? "host" : PART_COLOURS[row.part] ?? "untimed"})`;
  for (const [side, title] of [["host", "Hosts"], ["gpu", "GPUs"]]) {
    const parts = rows.filter((row) => row.side === side);
    if (!parts.length) continue;
    const name = (row) => `${row.part} ${figure.percent(row.share, 1)}`;
    const bars = parts.map((row) => Object.assign(makeBar(row.share, fill(row)), { title: `${name(row)}, ${figure.seconds(row.seconds)}` }));
    const legend = element("div", "legend");
    makeLegend(legend, parts.filter((row) => row.share >= LEAST_NAMED).map((row) => [name(row), fill(row)]));
    const whole = figure.seconds(parts.reduce((sum, row) => sum + row.seconds, 0));
    byId("time").append(element("h3", "", `${title}: ${whole} over all ranks`), element("div", "stack", ...bars), legend);
  }
}

function showEfficiencies(summary) {
  const POOR = 0.8;
  if (summary.parallel_efficiency === null) return byId("efficiency-part").remove();
  byId("efficiency-title").textContent = `Efficiency of the ${summary.efficiencies_of}`;
  for (const [key, name, meaning] of [
    ["parallel_efficiency", "Parallel", "time at work: the product of the three below"],
    ["load_balance", "Load balance", "lost to uneven work"],
    ["serialisation_efficiency", "Serialisation", `lost to working in turn${summary.efficiencies_of === "GPUs" ? ", or to the host" : ""}`],
    ["transfer_efficiency", "Transfer", "lost to moving data"],
  ].filter(([key]) => summary[key] !== null)) {
    const meter = makeMeter(summary[key]);
    meter.classList.toggle("poor", summary[key] < POOR);
    const lost = key === "parallel_efficiency" ? "" : `${figure.percent(1 - summary[key], 1)} is `;
    byId("efficiency").append(
      element("span", "", name, element("small", "", lost + meaning)), meter, element("b", "", figure.percent(summary[key], 1)));
  }
  const covered = summary.from_seconds === null && summary.to_seconds === null ? "the run" : "this part of the run";
  byId("efficiency-note").textContent = [
    summary.balanced_seconds !== null && `With all work evened out, ${covered} would take ${figure.seconds(summary.balanced_seconds)}.`,
    summary.efficiencies_of === "GPUs" && summary.host_parallel_efficiency !== null &&
      `The hosts' parallel efficiency is ${figure.percent(summary.host_parallel_efficiency, 1)}.`,
  ].filter(Boolean).join(" ");
}
