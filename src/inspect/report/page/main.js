// Puts the page together.

function showFacts() {
  const { inputs, threads, gpu, callSeconds } = data.profile;
  const fact = (figure, words) => span("", element("b", "", figure), ` ${words}`);
  document.title = `${data.title} · Wootz report`;
  document.getElementById("title").textContent = data.title;
  const facts = document.getElementById("facts");
  facts.append(
    fact(timeText(callSeconds), `a call on ${gpu || counted(threads, "thread")}`),
    fact(countText(operations.length), "operations"),
    fact(countText(steps.length), "steps"),
    span("", `${data.entry}(${inputs.join(", ")})`),
  );
  facts.title = facts.lastChild.textContent;
}

function showSelection() {
  const footer = document.getElementById("selection");
  const leader = leadingOperation();
  if (!leader) {
    const hint = "Click any line, row or box to find it in the other panes.";
    return footer.replaceChildren(span("faint", selection.query ? "No operation has that name." : hint));
  }
  const { id, name, target, module, location, status } = leader;
  const seconds = [...selection.sources].reduce((sum, source) => sum + operations[source].seconds, 0);
  const others = selection.sources.size - 1;
  const details = [target, module, fileName(location), status];
  if (others > 0) details.push(`and ${counted(others, "other operation")}`);
  footer.replaceChildren(
    element("b", "", `#${id} ${name}`),
    ...details.filter(Boolean).map((text) => span("label", text)),
    element("b", "label", `${timeText(seconds)}, ${percentText(seconds)} of a call`),
  );
}

// "#7" is that operation alone. Other text finds operations by their names, and items by their text.
function search(text) {
  const query = text.trim().toLowerCase();
  if (/^#\d+$/.test(query)) {
    const id = Number(query.slice(1));
    return selection.set(id < operations.length ? [id] : []);
  }
  const found = operations.filter(({ name, target, module, location }) => {
    const fields = [name, target, module, fileName(location)];
    return query && fields.some((field) => field.toLowerCase().includes(query));
  });
  selection.set(found.map(({ id }) => id), { query });
}

function listenToKeys() {
  const box = document.getElementById("search");
  box.addEventListener("input", () => search(box.value));
  box.addEventListener("keydown", (event) => event.key === "Enter" && search(box.value));
  addEventListener("keydown", (event) => {
    if (event.key === "Escape") {
      search((box.value = ""));
    } else if (event.key === "/" && event.target !== box) {
      event.preventDefault();
      box.select();
    }
  });
}

showFacts();
new SourcePane();
new ProfilePane();
new CodePane();
new RemarksPane();
new MemoryPane();
const irPane = new IrPane();
listPasses((phase) => irPane.setPhase(phase));
selection.listeners.push(showSelection);
showSelection();
listenToKeys();
