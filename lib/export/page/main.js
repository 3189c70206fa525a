/* Fills the page from its data. */
function showHeading(summary) {
  document.title = `${summary.program} - commtrace`;
  byId("program").textContent = summary.program;
  byId("program").title = summary.command;
  byId("about").textContent = [
    `${figure.counted(summary.ranks, "rank")} on ${figure.counted(summary.hosts, "host")}`,
    figure.seconds(summary.seconds),
    figure.counted(summary.calls - summary.failed_polls, "call"),
    summary.messages > 0 && figure.counted(summary.messages, "message"),
    summary.collectives > 0 && figure.counted(summary.collectives, "collective"),
    summary.from_seconds !== null && `from ${Number(summary.from_seconds.toFixed(6))} s`,
    summary.to_seconds !== null && `until ${Number(summary.to_seconds.toFixed(6))} s`,
    summary.step_range !== null && `only steps ${summary.step_range}`,
    summary.rank_list !== null && `only ranks ${summary.rank_list}`,
    summary.range !== null && `only inside "${summary.range}"`,
  ].filter(Boolean).join(" · ");
}

function showTiles(summary, steps) {
  const share = (seconds) => `${figure.percent(seconds, summary.rank_seconds)} of the ranks' time`;
  const tiles = [
    summary.median_step_seconds !== null && [
      figure.seconds(summary.median_step_seconds),
      `median of ${figure.counted(steps.reduce((sum, step) => sum + (step.isWarmUp ? 0 : step.steps), 0), "step")}`,
    ],
    summary.parallel_efficiency !== null && [figure.percent(summary.parallel_efficiency, 1), `parallel efficiency of the ${summary.efficiencies_of}`],
    [figure.seconds(summary.wait_seconds), `waiting: ${share(summary.wait_seconds)}`],
    [figure.seconds(summary.transfer_seconds), `transfer: ${share(summary.transfer_seconds)}`],
    summary.gpu_communication_seconds > 0 && [
      figure.percent(summary.gpu_hidden_seconds, summary.gpu_communication_seconds),
      "of GPU communication is hidden",
    ],
  ];
  byId("tiles").append(...tiles.filter(Boolean).map(([value, text]) =>
    element("div", "tile", element("b", "", value), element("span", "", text))));
}

addEventListener("DOMContentLoaded", () => {
  const data = JSON.parse(byId("data").textContent);
  const { summary } = data;
  const { time, paths, links, ...tables } = data.tables;
  const steps = readSteps(tables.steps, summary);
  const findings = readFindings(data.findings, summary);
  const timeline = showTimeline(data.timeline, steps, findings);
  const openFinding = showFindings(findings, data, steps, timeline);
  showHeading(summary);
  showTiles(summary, steps);
  const chart = showSteps(steps, findings, openFinding, timeline);
  const heat = showHeat(data, steps, findings, timeline);
  if (!chart && !heat) byId("overview").remove();
  showTime(rowsOf(time));
  showEfficiencies(summary);
  showTree(paths);
  showLinks(links, findings);
  showGpus(data.gpus);
  showMatrices(data.matrices, summary.ranks);
  showBandwidth(rowsOf(tables.bandwidth));
  showTables(Object.values(tables), summary.percentile_precision);
  window.commtrace = { timeline, chart, heat };
});
