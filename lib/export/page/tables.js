/* The tables, one at a time, sorted by the heading that was clicked. */
const ROWS_DRAWN = 200;

function sortedRows(table, column, descending) {
  const rows = Array.from({ length: table.count }, (_, row) => row);
  if (!column) return rows;
  const value = (row) => column.cells[row] ?? (column.type === "text" ? "" : -1);
  return rows.sort((a, b) => ((value(a) > value(b)) - (value(a) < value(b))) * (descending ? -1 : 1));
}

function makeCell(column, row) {
  const value = column.cells[row];
  const isBlank = value === null || (value === 0 && column.type !== "number");
  const cell = element("td", column.type === "text" ? "text" : "", isBlank ? "–" : figure[column.type](value));
  if (!isBlank) cell.title = value;
  return cell;
}

function drawTable(table, sortedBy, descending) {
  const headings = table.columns.map((column) => {
    const heading = element("th", column.type === "text" ? "text" : "", column.heading);
    if (column === sortedBy) heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
    heading.onclick = () => drawTable(table, column, column === sortedBy ? !descending : column.type !== "text");
    return heading;
  });
  const rows = sortedRows(table, sortedBy, descending).slice(0, ROWS_DRAWN).map((row) =>
    element("tr", "", ...table.columns.map((column) => makeCell(column, row))));
  byId("table").replaceChildren(
    element("table", "", element("thead", "", element("tr", "", ...headings)), element("tbody", "", ...rows)));
}

function showTables(tables, precision) {
  makeTabs(byId("table-tabs"), tables.filter((table) => table.count > 0), (table) => {
    drawTable(table);
    const shown = Math.min(table.count, ROWS_DRAWN);
    byId("table-note").textContent = [
      table.name === "ranks" ? "" : "Sums over ranks.",
      table.columns.some((column) => column.key.includes("median")) ? `Percentiles are within ${(100 * precision).toFixed(1)}%.` : "",
      shown < table.total ? `${shown} of ${figure.count(table.total)} rows; commtrace report --table ${table.name} prints all.` : "",
    ].join(" ");
  });
}
