/* Tables, sorted by the heading that was clicked. A column may have its own way to `draw` a cell. */
const ROWS_DRAWN = 200;

/* A table comes column by column. This gives an object for each row, with the keys of the JSON report. */
function rowsOf(table) {
  return Array.from({ length: table.count }, (_, row) => Object.fromEntries(table.columns.map(({ key, cells }) => [key, cells[row]])));
}

function sortedRows(table, column, descending) {
  const rows = Array.from({ length: table.count }, (_, row) => row);
  if (!column) return rows;
  const value = (row) => column.cells[row] ?? (column.type === "text" ? "" : -1);
  return rows.sort((a, b) => ((value(a) > value(b)) - (value(a) < value(b))) * (descending ? -1 : 1));
}

function makeCell(column, row) {
  if (column.draw) return column.draw(row);
  const value = column.cells[row];
  const isBlank = value === null || (value === 0 && column.type !== "number" && column.type !== "real");
  const cell = element("td", column.type === "text" ? "text" : "", isBlank ? "–" : figure[column.type](value));
  if (!isBlank) cell.title = value;
  return cell;
}

function putTable(parent, headings, rows) {
  parent.replaceChildren(
    element("table", "", element("thead", "", element("tr", "", ...headings)), element("tbody", "", ...rows)));
}

function drawTable(parent, table, sortedBy, descending) {
  const columns = table.columns.filter((column) => column.heading !== null);
  const headings = columns.map((column) => {
    const heading = element("th", column.type === "text" ? "text" : "", column.heading);
    if (column === sortedBy) heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
    heading.onclick = () => drawTable(parent, table, column, column === sortedBy ? !descending : column.type !== "text");
    return heading;
  });
  const rows = sortedRows(table, sortedBy, descending).slice(0, ROWS_DRAWN).map((row) =>
    element("tr", table.isAlarming?.(row) ? "alarm" : "", ...columns.map((column) => makeCell(column, row))));
  putTable(parent, headings, rows);
}

function describeRest(table) {
  const shown = Math.min(table.count, ROWS_DRAWN);
  return shown < table.total ? `${shown} of ${figure.count(table.total)} rows; commtrace report --table ${table.name} prints all.` : "";
}

function showTables(tables, precision) {
  makeTabs(byId("table-tabs"), tables.filter((table) => table.count > 0), (table) => {
    drawTable(byId("table"), table);
    byId("table-note").textContent = [
      { ranks: "", steps: "Means over ranks." }[table.name] ?? "Sums over ranks.",
      table.columns.some((column) => column.key.includes("median")) ? `Percentiles are within ${(100 * precision).toFixed(1)}%.` : "",
      describeRest(table),
    ].join(" ");
  });
}
