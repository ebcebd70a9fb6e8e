// What a pass changed. Every pass numbers the nodes anew, so lines are compared by what they say: the
// operation, its type, its main source and which nodes it reads. It takes linear time.

// Hands out each line once, in order, among those with the same key.
class LinePool {
  #queues = new Map();

  constructor(lines, keyOf) {
    for (let i = lines.length - 1; i >= 0; i--) {
      const key = keyOf(lines[i]);
      if (!this.#queues.has(key)) this.#queues.set(key, []);
      this.#queues.get(key).push(i);
    }
  }

  take(key, taken) {
    const queue = this.#queues.get(key) ?? [];
    while (taken.has(queue.at(-1))) queue.pop();
    return queue.pop();
  }
}

// For each new line, the old one that it takes the place of, if any, and whether it is the same.
function pairLines(before, after) {
  const kindOf = (line) => `${line.pattern} ${line.sources[0]}`;
  const identical = new LinePool(before, (line) => `${kindOf(line)} ${line.uses}`);
  const alike = new LinePool(before, kindOf);
  const oldNodes = new Map();
  const taken = new Set();
  return after.map((line) => {
    const same = identical.take(`${kindOf(line)} ${line.uses.map((node) => oldNodes.get(node))}`, taken);
    // A node that only reads other operands is still itself to its own users, so a change does not spread.
    const old = same ?? alike.take(kindOf(line), taken);
    if (old !== undefined) {
      taken.add(old);
      oldNodes.set(line.node, before[old].node);
    }
    return { old, same: same !== undefined };
  });
}

// The new lines in order, with each removed one after the line that it followed. A line that moved is kept.
function diffLines(before, after) {
  const pairs = pairLines(before, after);
  const kept = new Set(pairs.filter(({ same }) => same).map(({ old }) => old));
  const rows = [];
  const addRemovedFrom = (start) => {
    for (let i = start; i < before.length && !kept.has(i); i++) rows.push({ ...before[i], change: "removed" });
  };
  addRemovedFrom(0);
  for (const [i, { old, same }] of pairs.entries()) {
    rows.push(same ? after[i] : { ...after[i], change: "added" });
    if (same) addRemovedFrom(old + 1);
  }
  return rows;
}

// Puts one row in place of each long run of unchanged lines.
function foldUnchanged(rows) {
  const context = 2;
  const folded = [];
  for (const [i, row] of rows.entries()) {
    if (rows.slice(Math.max(i - context, 0), i + context + 1).some(({ change }) => change)) {
      folded.push(row);
    } else if (folded.at(-1)?.hidden) {
      folded.at(-1).hidden++;
    } else {
      folded.push({ hidden: 1, sources: [] });
    }
  }
  return folded;
}
