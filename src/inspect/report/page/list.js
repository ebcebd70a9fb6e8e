// A list of any length, of which only the visible rows are in the document.

const rowHeight = 18;

class VirtualList {
  #count = 0;
  #window = element("div", "window");
  #extent = element("div", "extent", this.#window);
  #viewport = element("div", "list", this.#extent);
  #makeRow;

  constructor(parent, makeRow) {
    this.#makeRow = makeRow;
    this.#viewport.tabIndex = 0;
    parent.append(this.#viewport);
    this.#viewport.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.#viewport);
  }

  reset(count) {
    this.#count = count;
    this.#window.replaceChildren();
    this.#extent.style.height = `${count * rowHeight}px`;
    this.#viewport.scrollTo(0, 0);
    this.draw();
  }

  draw() {
    const margin = 4;
    const { scrollTop, clientHeight } = this.#viewport;
    const first = Math.max(Math.floor(scrollTop / rowHeight) - margin, 0);
    const end = Math.min(Math.ceil((scrollTop + clientHeight) / rowHeight) + margin, this.#count);
    this.#window.style.top = `${first * rowHeight}px`;
    this.#window.replaceChildren(...Array.from({ length: end - first }, (_, i) => this.#makeRow(first + i)));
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
