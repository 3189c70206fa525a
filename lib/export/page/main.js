/* Fills the page from its data. */
function showHeading(summary) {
  document.title = `${summary.program} - commtrace`;
  byId("program").textContent = summary.program;
  byId("program").title = summary.command;
  byId("about").textContent = [
    `${figure.counted(summary.ranks, "rank")} on ${figure.counted(summary.hosts, "host")}`,
    figure.seconds(summary.seconds),
    figure.counted(summary.calls - summary.failed_polls, "call"),
    summary.from_seconds !== null && `from ${summary.from_seconds} s`,
    summary.to_seconds !== null && `until ${summary.to_seconds} s`,
    summary.rank_list !== null && `only ranks ${summary.rank_list}`,
    summary.range !== null && `only inside "${summary.range}"`,
  ].filter(Boolean).join(" · ");
}

function showTiles(summary) {
  const share = (seconds) => `${figure.percent(seconds, summary.rank_seconds)} of the ranks' time`;
  const tiles = [
    [figure.seconds(summary.wait_seconds), `waiting: ${share(summary.wait_seconds)}`],
    [figure.seconds(summary.transfer_seconds), `transfer: ${share(summary.transfer_seconds)}`],
    summary.gpu_communication_seconds > 0 && [
      figure.percent(summary.gpu_hidden_seconds, summary.gpu_communication_seconds),
      "of GPU communication is hidden",
    ],
    [figure.count(summary.messages), "messages"],
    [figure.count(summary.collectives), "collectives"],
  ];
  byId("tiles").append(...tiles.filter(Boolean).map(([value, text]) =>
    element("div", "tile", element("b", "", value), element("span", "", text))));
}

function showFindings({ findings, doubts, summary }) {
  const FIRST = 4;
  const NOTABLE_WAITING = 0.1;
  const cards = findings.map((finding) => element("div", "finding",
    finding.gain_seconds > 0 ? element("b", "", figure.seconds(finding.gain_seconds), element("small", "", "to gain")) : element("b", "", finding.severity),
    element("p", "", finding.message), element("p", "advice", finding.advice)));
  const more = element("button", "", `Show ${cards.length - FIRST} more`);
  more.onclick = () => more.replaceWith(...cards.slice(FIRST));
  byId("findings").append(...cards.slice(0, FIRST), cards.length > FIRST ? more : "");
  const remark = summary.wait_seconds > NOTABLE_WAITING * summary.rank_seconds ? " Ranks do wait, though: the last tables below say for whom." : "";
  if (!cards.length) byId("findings").append(element("div", "finding none", `No findings.${remark}`));
  byId("doubts").append(...doubts.map((doubt) => element("li", "", doubt.message)));
}

addEventListener("DOMContentLoaded", () => {
  const data = JSON.parse(byId("data").textContent);
  showHeading(data.summary);
  showTiles(data.summary);
  showFindings(data);
  showTables(data.tables, data.summary.percentile_precision);
  showMatrices(data.matrices, data.summary.ranks);
  showBandwidth(data.bandwidth);
  window.commtrace = { timeline: showTimeline(data.timeline) };
});
