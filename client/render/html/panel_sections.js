// @ts-check
/** One thread's sections. Each method named after one gives its table. */
class ThreadSections {
  /** @type {{key: Doc.Section, title: string, row: string, none: string}[]} */
  static all = [
    { key: "functions", title: "Functions", row: "function", none: "No function was sampled." },
    { key: "modules", title: "Load Modules", row: "module", none: "No module was sampled." },
    {
      key: "details",
      title: "Function Details",
      row: "function",
      none: "No hot function has a known line or address.",
    },
    {
      key: "locks",
      title: "Blocking Primitives",
      row: "primitive",
      none: "No wait on a known lock or descriptor.",
    },
    { key: "paths", title: "Hot Call Paths", row: "path", none: "No stack was sampled." },
    { key: "graph", title: "Call Graph", row: "function", none: "No stack was sampled." },
  ];

  /**
   * @param {Doc.Report} report
   * @param {Doc.Thread} thread
   * @param {(index: number) => void} showEntry goes to a function in the call graph
   */
  constructor(report, thread, showEntry) {
    this.report = report;
    this.thread = thread;
    this.showEntry = showEntry;
    this.byIndex = new Map(thread.index?.map((row) => [row.index, row]));
    this.inGraph = new Set(thread.graph?.map((entry) => entry.index));
  }

  /** @param {typeof ThreadSections.all[number]} section */
  draw({ key, row, none }) {
    if (!this.thread[key]?.length) return [Cells.footnote(none)];
    const cutoff = this.report.cutoffs[key];
    const omitted = this.thread.omitted_rows?.[key];
    const sentences = [
      cutoff &&
        `Cutoff ${cutoff.percent}%, cumulative ${cutoff.cumulative_percent}%, minimum ` +
          `${cutoff.minimum_rows}${omitted ? `: ${Words.count(omitted, row)} not shown` : ""}.`,
      this.report.totals.runnable_ns && "Runnable time counts as blocked.",
      key === "graph" && "Shares of callers, self and callees are of the function's own total.",
    ];
    return [this[key](), Cells.footnote(sentences.filter(Boolean).join(" "))];
  }

  /** @param {number} index @returns {Doc.Named} */
  named(index) {
    return this.byIndex.get(index) ?? { name: "[unknown]" };
  }

  /**
   * A function, with a link to its entry if the call graph has one.
   * @param {Doc.Named} row
   */
  drawFunction(row) {
    const { index = 0 } = row;
    if (!this.inGraph.has(index)) return Cells.qualified(row);
    const link = Cells.link(`[${index}]`, "pn-entry", "Go to its call graph entry", () =>
      this.showEntry(index),
    );
    return Cells.qualified(row, "\u00a0", link);
  }

  /** @param {boolean} cumulative @returns {TableColumn<Doc.Share>[]} */
  figures(cumulative) {
    /** @type {TableColumn<Doc.Share>[]} */
    const shares = [
      Tables.share("% Total", (row) => row.percent, 2),
      Tables.figure("Cumul %", (row) => row.cumulative_percent, 2),
    ];
    return [...shares.slice(0, cumulative ? 2 : 1), ...Tables.times(this.report, false)];
  }

  /**
   * The split by state, where the rows have one.
   * @param {Doc.Shares[]} rows
   */
  shares(rows) {
    /** @type {TableColumn<Doc.Shares>[]} */
    const columns = [
      Tables.share("% Total", (row) => row.percent, 1),
      Tables.figure("% Run", (row) => row.running_percent, 1),
      Tables.figure("% Block", (row) => row.blocked_percent, 1),
    ];
    return columns.filter((column) => rows.some((row) => column.value(row)));
  }

  /**
   * A line with the figures of something other than a table's rows.
   * @param {TableColumn<Doc.Share>[]} figures @param {Doc.Share} row
   * @param {Node | string} name @param {string} style
   */
  extraLine(figures, row, name, style) {
    const line = Tables.line(figures, (column) => column.cell(row), style);
    line.append(Page.element("td", { class: "pn-name" }, name));
    return line;
  }

  /** @returns {TableColumn<Doc.Named>} */
  functionColumn() {
    return {
      title: "Function",
      kind: "name",
      value: (row) => row.name,
      cell: (row) => this.drawFunction(row),
    };
  }

  modules() {
    const figures = this.figures(true);
    return Tables.sortable({
      label: "Load Module Summary",
      rows: this.thread.modules ?? [],
      columns: [
        ...figures,
        {
          title: "Module",
          kind: "name",
          value: (row) => row.name,
          cell: (row) => Page.element("span", { class: "pn-code" }, row.name || "[unknown]"),
        },
      ],
      total: this.extraLine(figures, this.thread, "Total", ""),
    });
  }

  functions() {
    const rows = this.thread.functions ?? [];
    const figures = this.figures(true);
    /** @type {TableColumn<Doc.Named>[]} */
    const file = rows.some((row) => row.file)
      ? [
          {
            title: "File",
            kind: "text",
            value: (row) => Words.basename(row.file),
            cell: (row) =>
              Page.element(
                "span",
                { class: "pn-muted", title: row.file ?? "" },
                Words.basename(row.file),
              ),
          },
        ]
      : [];
    /** @type {TableColumn<Doc.Share & Doc.Named>[]} */
    const columns = [...figures, this.functionColumn(), ...file];
    const total = this.extraLine(figures, this.thread, "Total", "");
    return Tables.sortable({ label: "Function Summary", rows, columns, total });
  }

  details() {
    const figures = this.figures(false);
    /** @param {Doc.Instruction} instruction */
    const drawInstruction = (instruction) => {
      const offset = Cells.muted(`+0x${instruction.offset.toString(16).padStart(3, "0")} `);
      const code = Page.element(
        "code",
        { title: instruction.address ?? "" },
        offset,
        instruction.text ?? "",
      );
      return this.extraLine(figures, instruction, code, "pn-sub pn-instruction");
    };
    /** @param {Doc.SourceLine} line */
    const drawLine = (line) => {
      const place = line.line ? `${Words.basename(line.file)}:${line.line}` : "no line";
      const code = Page.element("code", { title: line.file ?? "" }, place);
      const known = (line.instructions ?? []).filter(({ text, address }) => text || address);
      return [
        this.extraLine(figures, line, code, "pn-sub pn-source"),
        ...known.map(drawInstruction),
      ];
    };
    /** @type {TableColumn<Doc.Share & Doc.Named & {lines: Doc.SourceLine[]}>[]} */
    const columns = [...figures, this.functionColumn()];
    return Tables.sortable({
      label: "Function Details",
      rows: this.thread.details ?? [],
      columns,
      below: (row) => row.lines.flatMap(drawLine),
    });
  }

  locks() {
    const figures = this.figures(true);
    /** @type {(role: string, percent: number, ...what: (Node | string)[]) => HTMLElement} */
    const drawPath = (role, percent, ...what) =>
      Page.element(
        "tr",
        { class: "pn-sub" },
        Page.element(
          "td",
          { class: "pn-figure", colspan: String(figures.length) },
          `${role} ${percent.toFixed(1)}%`,
        ),
        Page.element("td", { class: "pn-name" }, ...what),
      );
    /** @param {Doc.Holder} holder */
    const describe = ({ tid, name, several_threads, several_states, state }) =>
      `thread ${tid} (${name})${several_threads ? " and others" : ""}, ` +
      `${several_states ? "in several states" : state}: `;
    return Tables.sortable({
      label: "Blocking Primitives",
      rows: this.thread.locks ?? [],
      columns: [
        ...figures,
        {
          title: "Primitive",
          kind: "name",
          value: (row) => row.label,
          cell: (row) => Page.element("strong", {}, Words.lock(row)),
        },
      ],
      below: ({ paths, holders = [] }) => [
        ...paths.map((path) => drawPath("waiter", path.percent, Cells.namedChain(path.frames))),
        ...holders.map((path) =>
          drawPath("holder", path.percent, describe(path), Cells.namedChain(path.frames)),
        ),
      ],
    });
  }

  paths() {
    const rows = this.thread.paths ?? [];
    /** @param {Doc.Path} path */
    const drawPath = ({ indexes, inlined = [], syscall, wait_site }) =>
      Cells.chain(indexes, (index, at) => {
        const row = this.named(index);
        if (at === 0)
          return this.drawFunction({ ...row, syscall, wait_site, inlined: inlined.includes(0) });
        const name = Cells.functionName(row.name);
        name.classList.toggle("pn-inlined", inlined.includes(at));
        return name;
      });
    /** @type {TableColumn<Doc.Path>[]} */
    const columns = [
      ...this.shares(rows),
      {
        title: "Path, leaf first",
        kind: "name",
        cell: drawPath,
        value: (path) => path.indexes.map((index) => this.named(index).name).join(" "),
      },
    ];
    return Tables.sortable({ label: "Hot Call Paths", rows, columns });
  }

  graph() {
    const rows = this.thread.graph ?? [];
    /** @type {TableColumn<Doc.GraphEntry>[]} */
    const columns = [
      {
        title: "Index",
        kind: "id",
        value: (entry) => entry.index,
        cell: (entry) => `[${entry.index}]`,
      },
      ...this.shares(rows),
      Tables.figure("% Self", (entry) => entry.self_percent, 2),
      {
        title: "Function",
        kind: "name",
        value: (entry) => this.named(entry.index).name,
        cell: (entry) => Page.element("strong", {}, Cells.qualified(this.named(entry.index))),
      },
    ];
    /** @param {string} role @param {Doc.Edge[]} edges */
    const drawEdges = (role, edges) =>
      edges.map(({ index, percent, n_functions }) =>
        Page.element(
          "tr",
          { class: `pn-sub pn-${role}` },
          Page.element(
            "td",
            { class: "pn-figure", colspan: String(columns.length - 1) },
            `${role} ${percent.toFixed(2).padStart(6, "\u2007")}`,
          ),
          Page.element(
            "td",
            { class: "pn-name" },
            index ? this.drawFunction(this.named(index)) : Cells.muted(`${n_functions} more`),
          ),
        ),
      );
    return Tables.sortable({
      label: "Call Graph",
      rows,
      columns,
      above: (entry) => drawEdges("caller", entry.callers),
      below: (entry) => drawEdges("callee", entry.callees),
      mark: (entry, group) => Object.assign(group, { id: `entry-${entry.index}`, tabIndex: -1 }),
    });
  }
}
