// A table that is too wide for the window is laid out as a list, with each cell under its own heading.
function labelCells(table) {
  const labels = [];
  for (const row of table.tHead.rows) {
    const texts = [...row.cells].flatMap((cell) => Array(cell.colSpan).fill(cell.textContent.trim()));
    texts.forEach((text, column) => (labels[column] = `${labels[column] ?? ""} ${text}`.trim()));
  }
  for (const cell of table.querySelectorAll("td")) cell.dataset.label = cell.colSpan > 1 ? "" : labels[cell.cellIndex];
}

function fitTables() {
  const tables = [...document.querySelectorAll("table")];
  for (const table of tables) table.classList.remove("stacked");
  for (const table of tables.filter(({ parentElement: panel }) => panel.scrollWidth > panel.clientWidth)) {
    labelCells(table);
    table.classList.add("stacked");
  }
}

let fittedWidth = innerWidth;
fitTables();
addEventListener("resize", () => {
  // A phone's window changes its height as it scrolls.
  if (innerWidth !== fittedWidth) fitTables();
  fittedWidth = innerWidth;
});
// Not every browser measures what a closed <details> holds.
addEventListener("toggle", ({ target }) => target.open && target.querySelector("table:not(.stacked)") && fitTables(), true);
