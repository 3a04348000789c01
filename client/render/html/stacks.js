// @ts-check

/** What a thread was doing, numbered as in stack_table.h. `whole` is the state that a diff uses. */
const STACK_ACTIVITIES = [
  { label: "running", state: "running", whole: "running", idle: false },
  { label: "spinning", state: "spinning", whole: "running", idle: false },
  { label: "runnable", state: "runnable", whole: "runnable", idle: false },
  { label: "blocked", state: "blocked", whole: "blocked", idle: true },
  { label: "waiting", state: "waiting", whole: "blocked", idle: true },
  { label: "blocked, held up", state: "blocked", whole: "blocked", idle: false },
  { label: "waiting, held up", state: "waiting", whole: "blocked", idle: false },
];

/** As enum function_kind. */
const StackKind = { native: 0, kernel: 1, jit: 2, marker: 3 };

/** As enum side. A single profile is all `current`. */
const StackSide = { base: 0, current: 1 };

/**
 * @typedef {{name: string, module: string, file: string, kind: number}} StackFunction
 * @typedef {{name: string, tid: number, comm: string, pid: number}} StackThread
 */

/** The LEB128 numbers in an element's Base64 text. */
class StackReader {
  /** @param {string} id */
  constructor(id) {
    const element = Page.byId(id);
    this.bytes = atob(element.textContent ?? "");
    this.position = 0;
    element.remove();
  }

  /** Multiplies, because shifts stop at 32 bits. */
  next() {
    let number = 0;
    for (let scale = 1; ; scale *= 0x80) {
      const byte = this.bytes.charCodeAt(this.position++);
      number += (byte & 0x7f) * scale;
      if (!(byte >= 0x80)) return number;
    }
  }
}

/** The table of stack_table.h, by columns. A frame is a function times 2, plus 1 if inlined. */
class StackTable {
  /** @param {any} legend */
  constructor(legend) {
    /** @type {StackFunction[]} */
    this.functions = legend.functions.map(
      (/** @type {[string, number, number, number]} */ [name, module, file, kind]) => ({
        name,
        module: legend.strings[module],
        file: legend.strings[file],
        kind,
      }),
    );
    /** @type {StackThread[]} */
    this.threads = legend.threads.map(
      (/** @type {[string, number, string, number]} */ [name, tid, comm, pid]) => ({
        name,
        tid,
        comm,
        pid,
      }),
    );
    /** @type {boolean[]} by side */
    this.countsOnly = legend.counts_only;

    this.caller = new Int32Array(legend.nodes);
    this.frame = new Int32Array(legend.nodes);
    this.depth = new Int32Array(legend.nodes);
    this.jump = new Int32Array(legend.nodes);
    this.readNodes(new StackReader("stack-nodes"));

    this.node = new Int32Array(legend.entries);
    this.thread = new Int32Array(legend.entries);
    this.activity = new Uint8Array(legend.entries);
    this.side = new Uint8Array(legend.entries);
    this.samples = new Float64Array(legend.entries);
    this.weight = new Float64Array(legend.entries);
    this.readEntries(new StackReader("stack-entries"));

    /** In a depth-first order, a node and all below it have `size` places from `place` on. */
    this.place = new Int32Array(legend.nodes);
    this.size = new Int32Array(legend.nodes).fill(1);
    this.placeNodes();
    const places = (this.entryPlace = this.node.map((node) => this.place[node]));
    /** The entries in that order, in which neighbours mostly share their callers. */
    this.order = [...places.keys()].sort((a, b) => places[a] - places[b]);
  }

  placeNodes() {
    const { caller, place, size } = this;
    for (let node = caller.length - 1; node > 0; node--) {
      place[node] = size[caller[node]];
      size[caller[node]] += size[node];
    }
    for (let node = 1; node < caller.length; node++) place[node] += place[caller[node]];
  }

  /**
   * @param {number} node
   * @param {number} entry
   */
  isOnStack(node, entry) {
    const offset = this.entryPlace[entry] - this.place[node];
    return offset >= 0 && offset < this.size[node];
  }

  /**
   * The jumps are those of a skew-binary list, which reach any ancestor in logarithmic time.
   * @param {StackReader} reader
   */
  readNodes(reader) {
    const { caller, frame, depth, jump } = this;
    for (let node = 1; node < caller.length; node++) {
      const up = (caller[node] = node - reader.next());
      const far = jump[up];
      frame[node] = reader.next();
      depth[node] = depth[up] + 1;
      jump[node] = depth[up] - depth[far] === depth[far] - depth[jump[far]] ? jump[far] : up;
    }
  }

  /** @param {StackReader} reader */
  readEntries(reader) {
    const columns = [this.node, this.thread, this.activity, this.side, this.samples, this.weight];
    for (let entry = 0; entry < this.node.length; entry++) {
      for (const column of columns) column[entry] = reader.next();
    }
  }

  /** @param {number} frame */
  functionOf(frame) {
    return this.functions[frame >> 1];
  }

  /**
   * @param {number} node
   * @param {number} wanted a depth no greater than the node's
   */
  ancestor(node, wanted) {
    const { caller, depth, jump } = this;
    while (depth[node] > wanted) node = depth[jump[node]] >= wanted ? jump[node] : caller[node];
    return node;
  }

  /**
   * As profile_leaf_stack(): every wait ends in the scheduler, so its leaf is the last user frame.
   * @param {number} entry
   */
  leaf(entry) {
    if (STACK_ACTIVITIES[this.activity[entry]].whole === "running") return this.node[entry];
    for (let node = this.node[entry]; node; node = this.caller[node]) {
      if (this.functionOf(this.frame[node]).kind !== StackKind.kernel) return node;
    }
    return this.node[entry];
  }
}

/** The functions that a query names, and the stacks that have one. */
class StackSearch {
  /**
   * Throws a SyntaxError for a bad regular expression.
   * @param {StackTable} table
   * @param {string} query a part of a name in any case, "a whole name", or /an expression/
   */
  constructor(table, query) {
    const matches = StackSearch.compile(query);
    const functions = Uint8Array.from(table.functions, ({ name }) => Number(matches(name)));
    const nodes = new Uint8Array(table.caller.length);
    for (let node = 1; node < nodes.length; node++) {
      nodes[node] = nodes[table.caller[node]] | functions[table.frame[node] >> 1];
    }
    this.functions = functions;
    this.nodes = nodes;
  }

  /**
   * @param {string} query
   * @returns {(name: string) => boolean}
   */
  static compile(query) {
    const inside = query.slice(1, -1);
    if (/^".+"$/.test(query)) return (name) => name === inside;
    if (/^\/.+\/$/.test(query)) {
      const expression = new RegExp(inside);
      return (name) => expression.test(name);
    }
    const part = query.toLowerCase();
    return (name) => name.toLowerCase().includes(part);
  }
}
