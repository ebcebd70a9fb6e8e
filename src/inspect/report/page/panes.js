// The panes that are lists.

// "#7 linear_3 +2"
function sourcesText(sources) {
  if (sources.length === 0) return "";
  return `#${sources[0]} ${operations[sources[0]].name}${sources.length > 1 ? ` +${sources.length - 1}` : ""}`;
}

const percentText = (seconds) => `${(100 * shareOf(seconds)).toFixed(1)}%`;

// Of the selected operations, the one that takes the most time, or else the first.
function leadingOperation() {
  let leader;
  for (const id of selection.sources) {
    if (!leader || operations[id].seconds > leader.seconds) leader = operations[id];
  }
  return leader;
}

class SourcePane extends ListPane {
  #menu = this.section.querySelector("select");

  constructor() {
    super("source");
    for (const file of files) this.#menu.add(new Option(fileName(file.path)));
    this.#menu.addEventListener("change", () => this.#open(files[this.#menu.selectedIndex]));
    this.#menu.hidden = files.length === 0;
    const slowest = profileTables.lines.map(({ name }) => sourceLines.get(name)).find(Boolean);
    this.#open(slowest?.file ?? files[0]);
    if (slowest) this.reveal(slowest.file.lines.indexOf(slowest.line));
  }

  #open(file) {
    this.#menu.selectedIndex = files.indexOf(file);
    this.note.title = file?.path ?? "";
    this.note.textContent = !file ? "The model records no lines" : file.whole ? "" : "Recorded lines only";
    this.show(file?.lines ?? []);
  }

  follow(origin) {
    const file = sourceLines.get(leadingOperation()?.location)?.file;
    if (origin !== this && file && file.lines !== this.items) this.#open(file);
    super.follow(origin);
  }

  // Its callers are marked too, but this is the line itself.
  bestMatch() {
    const index = this.items.indexOf(sourceLines.get(leadingOperation()?.location)?.line);
    return index >= 0 ? index : super.bestMatch();
  }

  textOf(line) {
    return line.text;
  }

  cells({ number, text, seconds }) {
    const share = meter("share", shareOf(seconds), seconds > 0 ? percentText(seconds) : "");
    return [share, span("gutter", number), highlightPython(text)];
  }
}

class IrPane extends ListPane {
  #phase;
  #view;
  #press = tabs(this.section, (view) => this.#open(view));

  constructor() {
    super("ir");
  }

  // An index into data.phases, of one that has a listing.
  setPhase(phase) {
    this.#phase = phase;
    this.#press(this.#view ?? "listing");
  }

  #open(view) {
    this.#view = view;
    const { name, listing } = data.phases[this.#phase];
    const lines = decodeListing(listing);
    const stage = this.#phase === 0 ? "the input" : `after ${name}`;
    if (view === "listing" || this.#phase === 0) {
      this.note.textContent = view === "listing" ? stage : "the input; choose a pass to see its changes";
      return this.show(lines);
    }
    const rows = diffLines(decodeListing(data.phases[this.#phase - 1].listing), lines);
    const count = (kind) => countText(rows.filter(({ change }) => change === kind).length);
    this.note.textContent = `${name}: ${count("added")} added, ${count("removed")} removed`;
    this.show(foldUnchanged(rows));
  }

  // The node that the operation itself became, rather than a weight or a view on its way there.
  bestMatch() {
    const leader = leadingOperation()?.id;
    const own = [...this.marked].filter((i) => this.items[i].sources.includes(leader));
    return own.find((i) => !/= (view|constant|fill)\b/.test(irText(this.items[i]))) ?? super.bestMatch();
  }

  textOf(line) {
    return line.hidden ? "" : irText(line);
  }

  cells(line) {
    if (line.hidden) return [span("faint", `   ⋯ ${counted(line.hidden, "unchanged line")}`)];
    const sign = span("sign", { added: "+", removed: "−" }[line.change] ?? "");
    return [sign, highlightIr(irText(line)), span("label comment", sourcesText(line.sources))];
  }
}

class ProfilePane extends ListPane {
  #table;

  constructor() {
    super("profile");
    tabs(this.section, (table) => this.show(profileTables[(this.#table = table)]))("lines");
  }

  // Of modules, the innermost that holds the leading operation.
  bestMatch() {
    const leader = leadingOperation()?.id;
    return [...this.marked].findLast((i) => this.items[i].sources.includes(leader)) ?? super.bestMatch();
  }

  textOf(row) {
    return row.name;
  }

  #label({ name, depth }) {
    if (this.#table === "kernels") return [name];
    if (this.#table === "modules") {
      const parent = name.slice(0, Math.max(name.lastIndexOf("."), 0));
      return [" ".repeat(depth), name.slice(parent.length) || "(model)", span("label faint", parent && name)];
    }
    const code = sourceLines.get(name)?.line.text.trim() ?? "";
    return [fileName(name) || "(no line)", span("label faint", code)];
  }

  cells(row) {
    const { seconds, flops, bytes, stepCount } = row;
    const rates = [rateText(flops, seconds), rateText(bytes, seconds)];
    return [
      meter("share", shareOf(seconds), percentText(seconds)),
      ...[timeText(seconds), ...rates, countText(stepCount)].map((text) => span("figure", text)),
      span("label", ...this.#label(row)),
    ];
  }
}

class CodePane extends ListPane {
  constructor() {
    super("code");
    this.note.textContent = counted(data.kernels.length, "kernel");
    this.show(codeLines);
  }

  continues(line, previous) {
    return line.sources === previous.sources;
  }

  // The kernel with the leading operation's contraction, if it has one, or else its slowest.
  bestMatch() {
    const leader = leadingOperation()?.id;
    const own = profileTables.kernels.filter(({ sources }) => sources.includes(leader));
    const kernel = own.find(({ flops }) => flops > 0) ?? own[0];
    const index = this.items.findIndex(({ sources }) => sources === sourcesOfKernel.get(kernel?.name));
    return index >= 0 ? index : super.bestMatch();
  }

  textOf(line) {
    return line.text;
  }

  cells(line) {
    return [highlightCpp(line.text)];
  }
}

// One for each reason and line, however many layers share them, with the time of their operations. Slowest first.
function rankedRemarks() {
  const groups = new Map();
  for (const [i, { name, remarks }] of data.phases.entries()) {
    for (const [set, text] of remarks) {
      const sources = data.sourceSets[set];
      const key = JSON.stringify([text, operations[sources[0]]?.location || sources[0]]);
      if (!groups.has(key)) groups.set(key, { pass: i === 0 ? "import" : name, text, ids: new Set() });
      for (const id of sources) groups.get(key).ids.add(id);
    }
  }
  const remarks = Array.from(groups.values(), ({ pass, text, ids }) => {
    const sources = [...ids];
    return { pass, text, sources, seconds: sources.reduce((sum, id) => sum + operations[id].seconds, 0) };
  });
  return remarks.sort((a, b) => b.seconds - a.seconds);
}

class RemarksPane extends ListPane {
  static #leastShare = 0.02;
  static #mostRows = 8;
  #remarks = rankedRemarks();
  #view;

  constructor() {
    super("remarks");
    this.note.textContent = counted(this.#remarks.length, "remark");
    tabs(this.section, (view) => this.#open(view))("hot");
  }

  // What is selected is never folded away.
  #open(view) {
    this.#view = view;
    const rows = this.#remarks.filter((remark, rank) => {
      const isHot = rank < RemarksPane.#mostRows && shareOf(remark.seconds) >= RemarksPane.#leastShare;
      const isFound = selection.query && this.textOf(remark).toLowerCase().includes(selection.query);
      return view === "all" || isHot || isFound || remark.sources.some((id) => selection.sources.has(id));
    });
    const hidden = this.#remarks.length - rows.length;
    // Folding one remark would save no room.
    this.show(hidden > 1 ? [...rows, { hidden, sources: [] }] : this.#remarks);
  }

  follow(origin) {
    if (origin === this) super.follow(origin);
    else this.#open(this.#view);
  }

  textOf({ hidden, pass, text }) {
    return hidden ? "" : `${pass} ${text}`;
  }

  cells({ hidden, pass, sources, text, seconds }) {
    if (hidden) return [span("faint", `   ⋯ ${counted(hidden, "remark")} on quicker code, under All`)];
    const share = meter("share", shareOf(seconds), percentText(seconds));
    return [share, span("name", sourcesText(sources)), span("label", text), span("label faint", pass)];
  }
}

// The phases of the compile. Calls `onChoice` with the index of a pass, at first with that of the input.
function listPasses(onChoice) {
  const longest = Math.max(...data.phases.map(({ seconds }) => seconds));
  let current = 0;
  const list = new VirtualList(document.getElementById("passes"), (index) => {
    const { name, seconds, nodes, listing } = data.phases[index];
    const changed = listing !== undefined && listing !== data.phases[index - 1]?.listing;
    const row = element(
      "div",
      `row ${changed ? "" : "faint"} ${index === current ? "current" : ""}`,
      span("grow", index === 0 ? "input" : name),
      span("figure", changed ? countText(nodes) : ""),
      meter("figure", seconds / longest, timeText(seconds)),
    );
    if (listing === undefined) return row;
    row.classList.add("linked");
    row.addEventListener("click", () => {
      onChoice((current = index));
      list.draw();
    });
    return row;
  });
  list.reset(data.phases.length);
  onChoice(current);
}
