// A list of any length, of which only the visible rows are in the document.

const rowHeight = 18;

class VirtualList {
  #count = 0;
  #first = 0; // Of the rows in the window.
  #window = element("div", "window");
  #extent = element("div", "extent", this.#window);
  #viewport = element("div", "list", this.#extent);
  #makeRow;

  constructor(parent, makeRow) {
    this.#makeRow = makeRow;
    this.#viewport.tabIndex = 0;
    parent.append(this.#viewport);
    this.#viewport.addEventListener("scroll", () => this.#follow());
    new ResizeObserver(() => this.#follow()).observe(this.#viewport);
  }

  reset(count) {
    this.#count = count;
    this.#window.replaceChildren();
    this.#extent.style.height = `${count * rowHeight}px`;
    this.#viewport.scrollTo(0, 0);
    this.draw();
  }

  draw() {
    this.#follow(true);
  }

  // Rows that stay in sight are kept unless they have changed, since a click on one that is replaced is lost.
  #follow(haveChanged = false) {
    const margin = 4;
    const { scrollTop, clientHeight } = this.#viewport;
    const first = Math.max(Math.floor(scrollTop / rowHeight) - margin, 0);
    const end = Math.min(Math.ceil((scrollTop + clientHeight) / rowHeight) + margin, this.#count);
    this.#window.style.top = `${first * rowHeight}px`;
    const kept = new Map();
    [...this.#window.children].forEach((row, i) => {
      const index = this.#first + i;
      if (haveChanged || index < first || index >= end) row.remove();
      else kept.set(index, row);
    });
    this.#first = first;
    let next = null;
    for (let index = end - 1; index >= first; index--) {
      next = kept.get(index) ?? this.#window.insertBefore(this.#makeRow(index), next);
    }
  }

  // Scrolls only if the row is out of sight, and then so that what follows it shows too.
  reveal(index) {
    const { scrollTop, clientHeight } = this.#viewport;
    const top = index * rowHeight;
    if (top < scrollTop || top + 2 * rowHeight > scrollTop + clientHeight) {
      this.#viewport.scrollTop = top - Math.floor(clientHeight / 4 / rowHeight) * rowHeight;
    }
  }
}
