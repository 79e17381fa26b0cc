const table = document.getElementById("ranking");
const rows = [...table.tBodies[0].rows];
const key = (row, column) => row.cells[column].dataset.key ?? row.cells[column].textContent;
const collator = new Intl.Collator(undefined, { numeric: true });

for (const header of table.tHead.rows[0].cells) {
  header.addEventListener("click", () => {
    const sign = header.ariaSort === "ascending" ? -1 : 1;
    const column = header.cellIndex;
    const compare = header.classList.contains("number") ? (a, b) => a - b : collator.compare;
    for (const other of header.parentNode.cells) other.ariaSort = null;
    header.ariaSort = sign > 0 ? "ascending" : "descending";
    table.tBodies[0].append(...[...rows].sort((a, b) => sign * compare(key(a, column), key(b, column))));
  });
}

// A drawing names other nodes, which a search for them should not find.
const texts = rows.map((row) =>
  [...row.querySelectorAll(".id, .label, li, .values")].map((part) => part.textContent).join("\n").toLowerCase());
document.getElementById("search").addEventListener("input", ({ target }) => {
  const wanted = target.value.trim().toLowerCase();
  rows.forEach((row, index) => (row.hidden = !texts[index].includes(wanted)));
  document.getElementById("count").textContent = `${rows.filter((row) => !row.hidden).length} shown`;
});
