// @ts-check

/** One frame of the graph: the entries whose stacks begin, or if inverted end, the same way. */
class FlameBox {
  /**
   * @param {FlameBox | null} parent
   * @param {number} frame -1 for the root
   */
  constructor(parent, frame) {
    this.parent = parent;
    this.frame = frame;
    /** @type {number} */
    this.level = parent ? parent.level + 1 : 0;
    /** @type {number[]} */
    this.entries = [];
    this.start = 0;
    this.width = 0;
    /** @type {FlameBox[] | null} widest first; made by FlameTree.children() */
    this.children = null;
    /** @type {[string, number][] | null} colours and their shares, kept by the canvas */
    this.paint = null;
    this.paintedBy = {};
  }

  /** From the root's child down to this box. */
  path() {
    const boxes = [];
    for (let /** @type {FlameBox} */ box = this; box.parent; box = box.parent) boxes.push(box);
    return boxes.reverse();
  }

  /** What FlameTree.follow() finds this box by. */
  frames() {
    return this.path().map((box) => box.frame);
  }

  /** @param {FlameBox} other */
  contains(other) {
    let box = other;
    while (box.level > this.level && box.parent) box = box.parent;
    return box === this;
  }
}

/**
 * The graph of some entries. A box gets its children only when they are asked for, so the cost
 * follows what is wide enough to see rather than the size of the profile.
 */
class FlameTree {
  /**
   * @param {StackTable} table
   * @param {number[]} entries
   * @param {number[]} scales by side: the width of one unit of weight
   * @param {boolean} inverted
   */
  constructor(table, entries, scales, inverted) {
    this.table = table;
    this.inverted = inverted;
    this.widths = new Float64Array(table.node.length);
    this.ends = new Int32Array(table.node.length);
    /** For children(): by frame, the place of its box from 1. All zeros between calls. */
    this.slots = new Int32Array(table.functions.length * 2);
    this.root = new FlameBox(null, -1);
    this.root.entries = entries;
    for (const entry of entries) {
      this.widths[entry] = table.weight[entry] * scales[table.side[entry]];
      this.ends[entry] = inverted ? table.leaf(entry) : table.node[entry];
      this.root.width += this.widths[entry];
    }
  }

  /** @param {FlameBox} box */
  children(box) {
    if (box.children) return box.children;
    const { table, slots } = this;
    /** @type {FlameBox[]} */
    const found = [];
    let node = 0;
    for (const entry of box.entries) {
      if (this.inverted || !node || !table.isOnStack(node, entry)) {
        const below = table.depth[this.ends[entry]] - box.level;
        if (below <= 0) continue;
        node = table.ancestor(this.ends[entry], this.inverted ? below : box.level + 1);
      }
      const frame = table.frame[node];
      slots[frame] ||= found.push(new FlameBox(box, frame));
      const child = found[slots[frame] - 1];
      child.entries.push(entry);
      child.width += this.widths[entry];
    }
    for (const child of found) slots[child.frame] = 0;
    box.children = found.filter((child) => child.width > 0).sort((a, b) => b.width - a.width);
    let start = box.start;
    for (const child of box.children) {
      child.start = start;
      start += child.width;
    }
    return box.children;
  }

  /**
   * The box at the end of a path of frames, or as far along it as this tree goes.
   * @param {number[]} frames
   */
  follow(frames) {
    let box = this.root;
    for (const frame of frames) {
      const child = this.children(box).find((each) => each.frame === frame);
      if (!child) break;
      box = child;
    }
    return box;
  }

  /**
   * The entries of a box in which its function is the leaf.
   * @param {FlameBox} box
   */
  ownEntries(box) {
    if (this.inverted) return box.level === 1 ? box.entries : [];
    return box.entries.filter((entry) => this.table.depth[this.ends[entry]] === box.level);
  }

  /**
   * The entries of a box that have a match anywhere in their stacks: each once, however many.
   * @param {FlameBox} box
   * @param {StackSearch} search
   */
  matchingEntries(box, search) {
    return box.entries.filter((entry) => search.nodes[this.ends[entry]]);
  }

  /**
   * @param {FlameBox} box
   * @param {StackSearch} search
   */
  matchingWidth(box, search) {
    let width = 0;
    for (const entry of box.entries) width += search.nodes[this.ends[entry]] * this.widths[entry];
    return width;
  }

  /**
   * The outermost boxes that match, widest first, found as they are asked for.
   * @param {StackSearch} search
   * @returns {Generator<FlameBox, void>}
   */
  *matches(search) {
    /** Ascending by the width that matches, which no box below can exceed. */
    const queue = [{ box: this.root, width: 0 }];
    for (let next = queue.pop(); next; next = queue.pop()) {
      if (next.box.parent && search.functions[next.box.frame >> 1]) {
        yield next.box;
        continue;
      }
      for (const box of this.children(next.box)) {
        const width = this.matchingWidth(box, search);
        if (width > 0) queue.splice(FlameTree.placeOf(queue, width), 0, { box, width });
      }
    }
  }

  /**
   * After its equals, so that a descent is finished before another begins.
   * @param {{width: number}[]} ascending
   * @param {number} width
   */
  static placeOf(ascending, width) {
    let [low, high] = [0, ascending.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (ascending[middle].width <= width) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
