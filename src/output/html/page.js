const rows = [...document.getElementById("rows").rows].map((row) => [row, row.textContent.toLowerCase()]);
const [words, wanted, shown] = ["words", "status", "shown"].map((id) => document.getElementById(id));

function filter() {
  const terms = words.value.toLowerCase().split(/\s+/);
  let count = 0;
  for (const [row, text] of rows) {
    row.hidden = !terms.every((term) => text.includes(term)) || !["", row.dataset.status].includes(wanted.value);
    count += row.hidden ? 0 : 1;
  }
  shown.textContent = `Showing ${count} of ${rows.length}`;
}

words.addEventListener("input", filter);
wanted.addEventListener("input", filter);
document.querySelector(".filters").hidden = false;
filter();
