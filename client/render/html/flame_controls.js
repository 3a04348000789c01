// @ts-check

/**
 * @typedef {object} FlameThreadChoice
 * @property {string} key
 * @property {string} label
 * @property {string} group
 * @property {(thread: StackThread) => boolean} has
 */

/** The keys of FlameView.onKey(), as they are shown. */
const FLAME_KEYS = [
  ["← ↑ ↓ →", "move"],
  ["Enter", "zoom"],
  ["Esc", "back"],
  ["/", "search"],
  ["n", "next match"],
  ["i", "invert"],
];

/**
 * What the graph can be limited to, busiest first. TIDs and PIDs mean nothing across two profiles.
 * @param {StackTable} table
 * @param {boolean} byNameOnly
 */
function flameThreadChoices(table, byNameOnly) {
  const busy = table.threads.map(() => 0);
  table.thread.forEach((thread, entry) => {
    busy[thread] += STACK_ACTIVITIES[table.activity[entry]].idle ? 0 : table.weight[entry];
  });
  const threads = [...busy.keys()].sort((a, b) => busy[b] - busy[a]).map((i) => table.threads[i]);
  /**
   * @param {string} group
   * @param {(thread: StackThread) => string} keyOf "" for a thread that has none
   * @param {(thread: StackThread) => string} labelOf
   * @returns {FlameThreadChoice[]}
   */
  const choices = (group, keyOf, labelOf) =>
    [...new Map(threads.map((thread) => [keyOf(thread), labelOf(thread)]))]
      .filter(([key]) => key)
      .map(([key, label]) => ({ key, label, group, has: (thread) => keyOf(thread) === key }));

  const names = choices("By name", (t) => `name:${t.name}`, (t) => t.name || "[no name]");
  if (byNameOnly) return names;
  const known = (/** @type {string} */ kind, /** @type {number} */ id) => (id ? kind + id : "");
  const pids = choices("Processes", (t) => known("pid:", t.pid), (t) => `${t.comm} ${t.pid}`);
  const tids = choices("Threads", (t) => known("tid:", t.tid), (t) => `${t.name} ${t.tid}`);
  return [...(pids.length > 1 ? pids : []), ...names, ...tids];
}

/** Everything around the canvas. It shows a state and reports changes, and decides nothing. */
class FlameControls {
  /**
   * @param {FlameSubject} subject
   * @param {FlameThreadChoice[]} threads
   * @param {(change: Partial<FlameState>) => void} update
   */
  constructor(subject, threads, update) {
    const make = Page.element;
    this.subject = subject;
    this.update = update;
    this.search = make("input", {
      id: "flame-search",
      type: "search",
      placeholder: 'Search: text, "name" or /regex/',
      "aria-label": "Search for a function",
      spellcheck: "false",
    });
    this.thread = FlameControls.threadSelect(threads);
    this.mode = make("select", { id: "flame-mode" });
    this.mode.append(...subject.modes.map(([value, label]) => make("option", { value }, label)));
    this.invert = make("button", { id: "flame-invert", type: "button" }, "Invert");
    this.reset = make("button", { id: "flame-reset", type: "button" }, "Reset zoom");
    this.chips = make("span", { id: "flame-states", role: "group", "aria-label": "States" });
    this.note = make("span", { id: "flame-note" });
    this.found = make("span", { id: "flame-found", role: "status" });
    this.empty = make("p", { id: "flame-empty" }, "There are no stacks in this selection.");
    this.legend = make("span", { id: "flame-legend" });
    this.tooltip = make("div", { id: "flame-tooltip", "aria-hidden": "true", hidden: "" });
    this.live = make("div", { id: "flame-live", class: "visually-hidden", "aria-live": "polite" });

    this.search.addEventListener("input", () => update({ query: this.search.value }));
    this.thread.addEventListener("change", () => update({ thread: this.thread.value }));
    this.mode.addEventListener("change", () => update({ mode: this.mode.value }));
    this.reset.addEventListener("click", () => update({ zoom: [] }));
  }

  /** @param {FlameThreadChoice[]} threads */
  static threadSelect(threads) {
    const make = Page.element;
    const select = make("select", { id: "flame-thread", "aria-label": "Threads" });
    select.append(make("option", { value: "" }, "All threads"));
    for (const label of new Set(threads.map((choice) => choice.group))) {
      const group = select.appendChild(make("optgroup", { label }));
      for (const choice of threads.filter((each) => each.group === label)) {
        group.append(make("option", { value: choice.key }, choice.label));
      }
    }
    return select;
  }

  /** @param {HTMLElement} graph */
  mount(graph) {
    const make = Page.element;
    const row = (/** @type {(Node | string)[]} */ ...items) =>
      make("div", { class: "flame-row" }, ...items);
    const keys = FLAME_KEYS.map(([key, use]) => make("span", {}, make("kbd", {}, key), ` ${use}`));
    const mode = make("label", {}, `${this.subject.modeLabel} `, this.mode);
    const title = make("h2", {}, "Flame graph");
    graph.tabIndex = 0;
    graph.setAttribute("role", "application");
    graph.setAttribute("aria-label", "Flame graph");
    graph.setAttribute("aria-describedby", "flame-keys");
    Page.byId("flame").append(
      row(title, this.thread, mode, this.invert, this.reset, this.search),
      row(this.chips, this.note, this.found),
      graph,
      this.empty,
      row(this.legend, make("span", { id: "flame-keys" }, ...keys)),
      this.tooltip,
      this.live,
    );
  }

  /** @param {string} colour a CSS variable */
  static swatch(colour) {
    const swatch = Page.element("i", { class: "flame-swatch" });
    swatch.style.background = `var(--${colour})`;
    return swatch;
  }

  /**
   * @param {FlameState} state
   * @param {FlameScene} scene
   * @param {FlameBox[]} boxes that are drawn
   */
  show(state, { tree, zoom }, boxes) {
    if (this.search.value !== state.query) this.search.value = state.query;
    this.thread.value = state.thread;
    this.mode.value = this.subject.mode;
    this.invert.setAttribute("aria-pressed", String(state.inverted));
    this.reset.disabled = zoom === tree.root;
    this.note.textContent = this.subject.note();
    this.empty.hidden = tree.root.width > 0;
    this.showChips();
    this.showLegend(tree.table, boxes);
  }

  showChips() {
    const focused = document.activeElement?.getAttribute("data-state");
    this.chips.replaceChildren();
    for (const { key, label, amount, colour, shown } of this.subject.chips()) {
      const chip = Page.element(
        "button",
        { type: "button", "aria-pressed": String(shown), "data-state": key },
        FlameControls.swatch(colour),
        `${label} `,
        Page.element("small", {}, amount),
      );
      chip.addEventListener("click", () => this.update({ states: this.subject.toggled(key) }));
      this.chips.append(chip);
      if (key === focused) chip.focus();
    }
  }

  /**
   * @param {StackTable} table
   * @param {FlameBox[]} boxes
   */
  showLegend(table, boxes) {
    const frames = boxes.filter((box) => box.parent).map((box) => box.frame);
    const kinds = new Set(frames.map((frame) => table.functionOf(frame).kind));
    /** @type {[boolean, string, string][]} */
    const marks = [
      [kinds.has(StackKind.kernel), "flame-kernel", "kernel [k]"],
      [kinds.has(StackKind.jit), "flame-jit", "JIT [j]"],
      [frames.some((frame) => frame % 2), "flame-inlined", "inlined [i]"],
    ];
    this.legend.replaceChildren(
      ...this.subject
        .legend(boxes)
        .map(([colour, label]) => Page.element("span", {}, FlameControls.swatch(colour), label)),
      ...marks.flatMap(([present, look, label]) =>
        present ? Page.element("span", { class: look }, label) : [],
      ),
    );
  }

  /**
   * Puts the tooltip beside a point of the window, on whichever side has room.
   * @param {string} title
   * @param {FlameFacts} facts
   * @param {{x: number, y: number}} at
   */
  showTooltip(title, facts, { x, y }) {
    const make = Page.element;
    const { tooltip } = this;
    const rows = facts.flatMap(([label, value]) => [make("dt", {}, label), make("dd", {}, value)]);
    tooltip.replaceChildren(make("strong", {}, title), make("dl", {}, ...rows));
    tooltip.hidden = false;
    const { width, height } = tooltip.getBoundingClientRect();
    const right = document.documentElement.clientWidth - width - 8;
    const top = y + 14 + height < innerHeight ? y + 14 : y - height - FLAME_ROW_PX - 6;
    tooltip.style.left = `${Math.max(Math.min(x + 12, right), 0)}px`;
    tooltip.style.top = `${Math.max(top, 0)}px`;
  }
}
