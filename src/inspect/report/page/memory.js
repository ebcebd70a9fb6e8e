// The arena as a picture: steps run from left to right, addresses from top to bottom, and each temporary is a
// box. Above it, a bar shows each step's time. A canvas, since any number of temporaries can be alive at once.

class MemoryPane extends Pane {
  static #narrowestStep = 6;
  static #barsHeight = 26;
  static #arenaTop = 30;

  #viewport = this.section.querySelector(".chart");
  #canvas = this.section.querySelector("canvas");
  #slowest = steps.reduce((most, { seconds }) => Math.max(most, seconds), 0);
  #summary = `${counted(tenants.length, "tensor")} in ${bytesText(data.memory.arenaBytes)}`;

  constructor() {
    super("memory");
    const bars = steps.map((step, i) => ({ step, first: i, last: i, sources: step.sources }));
    this.items = [...bars, ...tenants].sort((a, b) => a.first - b.first);
    this.note.textContent = this.#summary;
    this.#viewport.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.#viewport);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
    this.#canvas.addEventListener("mousemove", (event) => this.#describe(this.items[this.#indexAt(event)]));
    this.#canvas.addEventListener("mouseleave", () => this.#describe());
    this.#canvas.addEventListener("click", (event) => {
      const index = this.#indexAt(event);
      if (index >= 0) this.choose(index);
    });
    this.update();
  }

  textOf({ step, node }) {
    return step ? step.kernel : `%${node}`;
  }

  continues(item, previous) {
    return item.first === previous.first;
  }

  reveal(index) {
    const { x } = this.#box(this.items[index]);
    const width = this.#viewport.clientWidth;
    if (x < 0 || x >= width) this.#viewport.scrollLeft += x - width / 3;
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.#viewport;
    this.#canvas.parentElement.style.width = `${Math.max(width, steps.length * MemoryPane.#narrowestStep)}px`;
    this.#canvas.style.width = `${width}px`;
    Object.assign(this.#canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const context = this.#canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);

    const style = getComputedStyle(this.#canvas);
    const colour = (name) => style.getPropertyValue(`--${name}`);
    const [line, heat, tensor, mark] = ["line", "heat", "tensor", "mark"].map(colour);
    const geometry = this.#geometry();
    context.fillStyle = line;
    context.fillRect(0, MemoryPane.#barsHeight, width, 1);
    for (const [i, item] of this.items.entries()) {
      const box = this.#box(item, geometry);
      if (box.x > width || box.x + box.width < 0) continue;
      const gap = item.step ? 3 + (box.height - 4) * (1 - item.step.seconds / this.#slowest) : 1;
      context.fillStyle = this.marked.has(i) ? mark : item.step ? heat : tensor;
      context.fillRect(box.x, box.y + gap, box.width - 1, box.height - gap);
    }
  }

  #geometry() {
    const { clientWidth, clientHeight, scrollLeft } = this.#viewport;
    return {
      scrollLeft,
      perStep: Math.max(clientWidth / steps.length, MemoryPane.#narrowestStep),
      perByte: (clientHeight - MemoryPane.#arenaTop - 3) / Math.max(data.memory.arenaBytes, 1),
    };
  }

  #box({ step, first, last, offset, bytes }, { scrollLeft, perStep, perByte } = this.#geometry()) {
    const across = { x: first * perStep - scrollLeft, width: (last - first + 1) * perStep };
    if (step) return { ...across, y: 0, height: MemoryPane.#barsHeight };
    return { ...across, y: MemoryPane.#arenaTop + offset * perByte, height: Math.max(bytes * perByte, 2) };
  }

  #indexAt({ offsetX, offsetY }) {
    const geometry = this.#geometry();
    return this.items.findLastIndex((item) => {
      const { x, y, width, height } = this.#box(item, geometry);
      return offsetX >= x && offsetX < x + width && offsetY >= y && offsetY < y + height;
    });
  }

  #describe(item) {
    this.#canvas.style.cursor = item ? "pointer" : "";
    if (!item) {
      this.note.textContent = this.#summary;
    } else if (item.step) {
      this.note.textContent = `step ${item.first}: ${item.step.kernel}, ${timeText(item.step.seconds)}`;
    } else {
      const place = `${bytesText(item.bytes)} at offset ${countText(item.offset)}`;
      this.note.textContent = `%${item.node}: ${place}, steps ${item.first} to ${item.last}`;
    }
    this.#canvas.title = item ? this.note.textContent : "";
  }
}
