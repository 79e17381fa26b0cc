const download = document.getElementById("download");
const verdicts = () => [...table.querySelectorAll("select")].filter((each) => each.value);
let unsaved = false;

table.addEventListener("change", ({ target }) => {
  target.parentNode.dataset.key = target.value;
  unsaved = true;
  document.getElementById("marked").textContent = `${verdicts().length} marked`;
});
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());

download.addEventListener("click", () => {
  const marked = verdicts().map((each) => `${each.dataset.line},${each.value}`);
  const lines = [download.dataset.header, ...JSON.parse(download.dataset.earlier), ...marked];
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([lines.join("\n") + "\n"], { type: "text/csv" }));
  link.download = "labels.csv";
  link.click();
  unsaved = false;
});
