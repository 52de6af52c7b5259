// Sorts a grid by the column whose heading is pressed.
const VERDICT_ORDER = ["Met", "Not applicable", "Unknown", "Not met"];

function getSortKey(cell) {
  if (cell.tagName === "TH") return cell.firstChild.textContent;
  const verdict = cell.querySelector(".mark");
  if (verdict) return VERDICT_ORDER.indexOf(verdict.getAttribute("aria-label"));
  const number = parseInt(cell.textContent, 10);
  return Number.isNaN(number) ? -1 : number;
}

function sortTable(table, heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  const body = table.tBodies[0];
  const keyed = Array.from(body.rows, (row) => [getSortKey(row.cells[heading.cellIndex]), row]);
  keyed.sort(([a], [b]) => sign * (a < b ? -1 : a > b ? 1 : 0));
  body.replaceChildren(); // taking rows out one by one is quadratic
  for (const [, row] of keyed) body.append(row);
  table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
}

for (const table of document.querySelectorAll("table[data-sortable]")) {
  for (const heading of table.tHead.rows[0].cells) {
    heading.addEventListener("click", () => sortTable(table, heading));
  }
}
