// Shows the rows that have every word of the filter, and one of the chosen topics if any is chosen.
const filter = document.getElementById("filter");
const buttons = [...document.querySelectorAll("[data-topic]")];
const rows = [...document.querySelectorAll("tbody tr")].map((row) => {
  const cells = [...row.cells].map((cell) => cell.textContent);
  return { row, text: [row.className, ...cells].join(" ").toLowerCase() };
});

function update() {
  const words = filter.value.toLowerCase().split(/\s+/);
  const topics = buttons.filter((it) => it.ariaPressed === "true").map((it) => it.dataset.topic);
  for (const { row, text } of rows) {
    const chosen = topics.length === 0 || topics.includes(row.className);
    row.hidden = !(chosen && words.every((word) => text.includes(word)));
  }
  const shown = rows.filter(({ row }) => !row.hidden).length;
  document.getElementById("shown").value = `${shown} of ${rows.length} rows`;
}

filter.addEventListener("input", update);
for (const button of buttons) {
  button.addEventListener("click", () => {
    button.ariaPressed = String(button.ariaPressed !== "true");
    update();
  });
}
update();
