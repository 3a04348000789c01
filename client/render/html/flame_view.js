// @ts-check

/** The flame graph: turns the mouse and keys into a state, and the state into a scene. */
class FlameView {
  /** @param {PageData} data */
  constructor(data) {
    this.table = new StackTable(data.stacks);
    /** @type {FlameSubject} */
    this.subject = data.diff ? new FlameDiff(this.table, data.diff) : new FlameProfile(this.table);
    this.threads = flameThreadChoices(this.table, Boolean(data.diff));
    this.canvas = new FlameCanvas(this.subject);
    this.controls = new FlameControls(this.subject, this.threads, (change) => this.update(change));
    this.state = FlameFragment.read();
    this.tree = new FlameTree(this.table, [], [], false);
    this.zoom = this.tree.root;
    /** Where the keyboard is. */
    this.cursor = this.tree.root;
    /** @type {FlameBox | null} what the tooltip is about */
    this.pointed = null;
    /** @type {number[]} of the chosen threads, in every state */
    this.entries = [];
    /** @type {StackSearch | null} */
    this.search = null;
    this.searchError = "";
    /** @type {Generator<FlameBox, void> | null} */
    this.matches = null;

    this.controls.mount(this.canvas.element);
    this.listenToUser();
    this.listenToPage();
    this.apply(this.state);
  }

  listenToUser() {
    const { canvas, controls } = this;
    const graph = canvas.element;
    graph.addEventListener("mousemove", (event) => this.point(canvas.boxUnder(event), event));
    graph.addEventListener("mouseleave", () => this.point(null));
    graph.addEventListener("blur", () => this.point(null));
    graph.addEventListener("focus", () => {
      if (graph.matches(":focus-visible")) this.move(this.cursor);
    });
    graph.addEventListener("scroll", () => canvas.draw(this.pointed));
    graph.addEventListener("click", (event) => {
      const box = canvas.boxUnder(event);
      if (box) this.zoomTo(box);
    });
    graph.addEventListener("keydown", (event) => {
      const plain = !event.ctrlKey && !event.metaKey && !event.altKey;
      if (plain && this.onKey(event.key)) event.preventDefault();
    });
    controls.invert.addEventListener("click", () => this.invert());
    controls.search.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" && event.key !== "Escape") return;
      event.preventDefault();
      if (event.key === "Escape") this.update({ query: "" });
      graph.focus();
      if (event.key === "Enter") this.nextMatch();
    });
    document.addEventListener("keydown", (event) => {
      if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
      event.preventDefault();
      controls.search.focus();
      controls.search.select();
    });
  }

  listenToPage() {
    const detail = (/** @type {Event} */ event) => /** @type {CustomEvent} */ (event).detail;
    document.addEventListener("search-function", (event) => this.showFunction(detail(event)));
    document.addEventListener("select-thread", (event) => this.showThread(detail(event)));
    document.addEventListener("theme", () => {
      this.canvas.palette = new FlamePalette();
      this.canvas.draw(this.pointed);
    });
    addEventListener("hashchange", () => {
      // Another part's link to an element is no state of ours.
      if (!location.hash || location.hash.includes("=")) this.apply(FlameFragment.read());
    });
    addEventListener("scroll", () => {
      const byKeyboard = this.pointed === this.cursor && this.canvas.element.matches(":focus");
      this.point(byKeyboard ? this.cursor : null);
    });
    addEventListener("resize", () => this.render());
    // The page's scrollbar comes and goes without a resize.
    new ResizeObserver(() => {
      if (this.canvas.sheet.clientWidth !== this.canvas.width) {
        requestAnimationFrame(() => this.render());
      }
    }).observe(this.canvas.sheet);
  }

  /** @param {Partial<FlameState>} change */
  update(change) {
    this.apply(change);
    FlameFragment.write(this.state);
  }

  /**
   * Recomputes only what depends on the fields in `change`.
   * @param {Partial<FlameState>} change
   */
  apply(change) {
    Object.assign(this.state, change);
    const rebuilt = ["thread", "states", "mode", "inverted"].some((field) => field in change);
    if (rebuilt) this.buildTree();
    if ("query" in change) this.compileSearch();
    if (rebuilt || "query" in change) {
      this.matches = null;
      this.controls.found.textContent = this.describeMatches();
    }
    this.zoom = this.tree.follow(this.state.zoom);
    if (!this.isInZoom(this.cursor)) this.cursor = this.zoom;
    this.pointed = null;
    this.controls.tooltip.hidden = true;
    this.render();
    if (rebuilt || "zoom" in change) this.canvas.reveal(this.zoom);
  }

  /** @param {FlameBox} box */
  isInZoom(box) {
    return this.zoom.contains(box) || box.contains(this.zoom);
  }

  /** @param {FlameBox} box */
  isDrawn(box) {
    return this.isInZoom(box) && this.canvas.span(box).width >= FLAME_LEAST_BOX_PX;
  }

  buildTree() {
    const { table, state, subject } = this;
    const choice = this.threads.find(({ key }) => key === state.thread);
    const chosen = table.threads.map((thread) => choice?.has(thread) ?? true);
    state.thread = choice?.key ?? "";
    this.entries = table.order.filter((entry) => chosen[table.thread[entry]]);
    const shown = subject.choose(this.entries, state);
    this.tree = new FlameTree(table, shown, subject.scales(), state.inverted);
  }

  compileSearch() {
    this.search = null;
    this.searchError = "";
    try {
      if (this.state.query) this.search = new StackSearch(this.table, this.state.query);
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      this.searchError = error.message;
    }
  }

  /** The entries of the chosen threads that match, whatever their state. */
  matchesInAnyState() {
    return this.entries.filter((entry) => this.search?.nodes[this.table.node[entry]]);
  }

  describeMatches() {
    const { search, tree } = this;
    if (!search) return this.searchError;
    const matching = tree.matchingEntries(tree.root, search);
    if (matching.length) return `Matched ${this.subject.summarise(matching, tree)}`;
    return search.functions.includes(1) ? "No match in this selection" : "No match";
  }

  render() {
    const scene = { tree: this.tree, zoom: this.zoom, search: this.search };
    this.canvas.layOut(scene);
    this.canvas.draw(this.pointed);
    const drawn = this.canvas.rows.flat().filter((cell) => !cell.crowd);
    this.controls.show(this.state, scene, drawn.map((cell) => cell.boxes[0]));
  }

  /**
   * @param {FlameBox} box
   * @returns {[string, FlameFacts]}
   */
  describe(box) {
    const facts = this.subject.facts(box, this.tree);
    const called = this.table.functionOf(box.frame);
    if (called) {
      const kinds = [["", "kernel", "JIT", ""][called.kind], box.frame % 2 ? "inlined" : ""];
      const kind = kinds.filter(Boolean).join(", ");
      facts.push(["Module", called.module], ["File", called.file], ["Frame", kind]);
    }
    return [called?.name ?? "all", facts.filter(([, value]) => value)];
  }

  /**
   * Outlines a box and shows its tooltip, at the mouse or else at the box.
   * @param {FlameBox | null} box
   * @param {{x: number, y: number}} [at]
   */
  point(box, at) {
    if (box !== this.pointed) this.canvas.draw(box);
    this.pointed = box;
    this.canvas.canvas.style.cursor = box ? "pointer" : "";
    if (box) this.controls.showTooltip(...this.describe(box), at ?? this.canvas.cornerOf(box));
    else this.controls.tooltip.hidden = true;
  }

  /**
   * Moves the keyboard's cursor, and zooms if the box would not be seen otherwise.
   * @param {FlameBox} box
   */
  move(box, prefix = "") {
    if (!box.width) return;
    if (!this.isDrawn(box)) this.update({ zoom: box.parent?.frames() ?? [] });
    this.cursor = box;
    this.canvas.reveal(box);
    const below = this.canvas.cornerOf(box).y;
    if (below > innerHeight || below < FLAME_ROW_PX) scrollBy(0, below - innerHeight / 2);
    this.point(box);
    this.announce(box, prefix);
  }

  /**
   * @param {FlameBox} box
   * @param {string} prefix
   */
  announce(box, prefix) {
    const [name, facts] = this.describe(box);
    const parts = [prefix + name, ...facts.map((fact) => fact.join(" ")), `Depth ${box.level}`];
    this.controls.live.textContent = parts.join("; ");
  }

  /** @param {FlameBox} box */
  zoomTo(box) {
    this.cursor = box;
    this.update({ zoom: box.frames() });
    this.announce(box, "Zoomed to ");
  }

  invert() {
    this.update({ inverted: !this.state.inverted, zoom: [] });
  }

  nextMatch() {
    if (!this.search) return;
    let box = this.matches?.next().value;
    if (!box) {
      this.matches = this.tree.matches(this.search);
      box = this.matches.next().value;
    }
    if (box) this.move(box, "Match: ");
  }

  /** @param {number} step to the left or right, among the boxes of the cursor's row */
  neighbour(step) {
    const row = this.canvas.rows[this.cursor.level]?.flatMap((cell) => cell.boxes) ?? [];
    return row[row.indexOf(this.cursor) + step];
  }

  /** Undoes the zoom, or if there is none, the search. */
  back() {
    this.update(this.zoom.parent ? { zoom: [] } : { query: "" });
    const drawn = this.cursor.path().filter((box) => this.isDrawn(box));
    this.move(drawn.at(-1) ?? this.tree.root);
  }

  /**
   * @param {string} key
   * @returns {boolean} whether it is one of ours
   */
  onKey(key) {
    const { cursor } = this;
    /** @type {Record<string, () => FlameBox | null | undefined | void>} */
    const actions = {
      ArrowUp: () => cursor.parent,
      ArrowDown: () => this.zoom.path()[cursor.level] ?? this.tree.children(cursor)[0],
      ArrowLeft: () => this.neighbour(-1),
      ArrowRight: () => this.neighbour(1),
      Home: () => this.zoom,
      Enter: () => {
        this.zoomTo(cursor);
        this.point(cursor);
      },
      Escape: () => this.back(),
      n: () => this.nextMatch(),
      i: () => {
        this.invert();
        this.move(this.tree.root, this.state.inverted ? "Inverted: " : "Not inverted: ");
      },
    };
    if (!Object.hasOwn(actions, key) || !this.tree.root.width) return false;
    const box = actions[key]();
    if (box) this.move(box);
    return true;
  }

  /**
   * Widens the selection if that is what it takes to show the function.
   * @param {string} name
   */
  showFunction(name) {
    const isShown = () => this.search && this.tree.matchingWidth(this.tree.root, this.search) > 0;
    this.update({ query: `"${name}"`, zoom: [] });
    if (!this.matchesInAnyState().length) this.update({ thread: "" });
    const matching = this.matchesInAnyState();
    if (!isShown() && matching.length) {
      this.update({ states: [...new Set(this.subject.revealing(matching))] });
    }
    this.comeIntoView();
  }

  /** @param {{tid?: number, name?: string}} thread */
  showThread({ tid, name }) {
    const known = (/** @type {string} */ key) => this.threads.some((choice) => choice.key === key);
    this.update({ thread: [`tid:${tid}`, `name:${name}`].find(known) ?? "", zoom: [] });
    this.comeIntoView();
  }

  comeIntoView() {
    Page.byId("flame").scrollIntoView();
    this.canvas.element.focus({ preventScroll: true });
  }
}

Page.onReady((data) => new FlameView(data));
