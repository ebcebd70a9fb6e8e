// The link between the panes: one selection of source operations, which each marks in its own items.

const selection = {
  sources: new Set(),
  query: "", // In lower case. It also marks items by their text.
  listeners: [],

  // `origin` is the pane that was clicked, which stays where it is.
  set(sources, { query = "", origin } = {}) {
    this.sources = new Set(sources);
    this.query = query;
    for (const listener of this.listeners) listener(origin);
  },
};

// A subclass has textOf(item), reveal(index) and draw().
class Pane {
  items = [];
  marked = new Set(); // Indices of items, in increasing order.
  cursor = -1;
  #stops = []; // The first of each run of marked items.
  #counter = element("button", "matches");

  constructor(id) {
    this.section = document.getElementById(id);
    this.note = this.section.querySelector(".note");
    const enlarge = element("button", "enlarge", "⤢");
    enlarge.title = "Enlarge or restore this pane";
    enlarge.addEventListener("click", () => this.#toggleSize());
    this.#counter.title = "Go to the next match, or with Shift to the previous";
    this.#counter.addEventListener("click", (event) => this.#step(event.shiftKey ? -1 : 1));
    this.section.querySelector(".bar").append(this.#counter, enlarge);
    selection.listeners.push((origin) => this.follow(origin));
  }

  // Called when the selection changes.
  follow(origin) {
    this.update(origin);
  }

  update(origin) {
    this.#mark();
    if (origin !== this) this.cursor = this.bestMatch();
    if (origin !== this && this.cursor >= 0) this.reveal(this.cursor);
    this.#refresh();
  }

  bestMatch() {
    return this.#stops[0] ?? -1;
  }

  // Whether a marked item is part of the same match as the marked one before it.
  continues() {
    return false;
  }

  choose(index) {
    this.cursor = index;
    selection.set(this.items[index].sources, { origin: this });
  }

  #mark() {
    const verdicts = new Map(); // Many items share one long list of sources.
    const isSelected = (sources) => {
      if (!verdicts.has(sources)) verdicts.set(sources, sources.some((id) => selection.sources.has(id)));
      return verdicts.get(sources);
    };
    this.marked = new Set();
    this.#stops = [];
    for (const [i, item] of this.items.entries()) {
      const found = selection.query && this.textOf(item).toLowerCase().includes(selection.query);
      if (!found && !isSelected(item.sources)) continue;
      if (!this.marked.has(i - 1) || !this.continues(item, this.items[i - 1])) this.#stops.push(i);
      this.marked.add(i);
    }
  }

  #position() {
    return this.#stops.findLastIndex((stop) => stop <= this.cursor);
  }

  #step(direction) {
    this.cursor = this.#stops.at((this.#position() + direction) % this.#stops.length);
    this.reveal(this.cursor);
    this.#refresh();
  }

  #refresh() {
    this.#counter.hidden = this.#stops.length === 0;
    this.#counter.textContent = `${countText(this.#position() + 1)} of ${countText(this.#stops.length)} ↓`;
    this.draw();
  }

  #toggleSize() {
    const enlarged = document.querySelector(".enlarged");
    enlarged?.classList.remove("enlarged");
    if (enlarged !== this.section) this.section.classList.add("enlarged");
  }
}

// A subclass has textOf(item) and cells(item).
class ListPane extends Pane {
  #list = new VirtualList(this.section, (index) => this.#row(index));

  show(items) {
    this.items = items;
    this.cursor = -1;
    this.#list.reset(items.length);
    this.update();
  }

  reveal(index) {
    this.#list.reveal(index);
  }

  draw() {
    this.#list.draw();
  }

  #row(index) {
    const item = this.items[index];
    const row = element("div", `row ${item.change ?? ""}`, ...this.cells(item));
    row.classList.toggle("marked", this.marked.has(index));
    row.classList.toggle("cursor", index === this.cursor);
    if (item.sources.length > 0) {
      row.classList.add("linked");
      // The end of a drag that selects text is a click too.
      row.addEventListener("click", () => getSelection().isCollapsed && this.choose(index));
    }
    return row;
  }
}

// Calls `onChoice` with the value of the button that is pressed, and gives a way to press one.
function tabs(section, onChoice) {
  const buttons = section.querySelectorAll(".tabs button");
  const press = (value) => {
    for (const button of buttons) button.setAttribute("aria-pressed", button.value === value);
    onChoice(value);
  };
  for (const button of buttons) button.addEventListener("click", () => press(button.value));
  return press;
}
