// @ts-check
/**
 * @template Row
 * @typedef {object} TableColumn
 * @property {string} title
 * @property {(row: Row) => number | string} value what it sorts by
 * @property {(row: Row) => Node | string} cell
 * @property {"figure" | "id" | "name" | "text"} [kind] a figure, unless it says otherwise
 */

/**
 * @template Row
 * @typedef {object} TableOptions
 * @property {string} label
 * @property {TableColumn<Row>[]} columns
 * @property {Row[]} rows in the document's order
 * @property {(row: Row) => HTMLElement[]} [above] lines that stay over a row
 * @property {(row: Row) => HTMLElement[]} [below] and under it
 * @property {(row: Row, group: HTMLElement) => void} [mark]
 * @property {HTMLElement} [total] a line that stays last
 */

const Tables = {
  /**
   * @template Row
   * @param {TableColumn<Row>[]} columns
   * @param {(column: TableColumn<Row>) => Node | string} content
   * @param {string} [style]
   */
  line(columns, content, style = "") {
    const cells = columns.map((column) =>
      Page.element("td", { class: `pn-${column.kind ?? "figure"}` }, content(column)),
    );
    return Page.element("tr", { class: style }, ...cells);
  },

  /**
   * A heading sorts by its column, then the other way, then restores the document's order.
   * @template Row
   * @param {TableOptions<Row>} options
   */
  sortable({ label, columns, rows, above, below, mark, total }) {
    const groups = rows.map((row) => {
      const line = Tables.line(columns, (column) => column.cell(row), "pn-row");
      const group = Page.element(
        "tbody",
        {},
        ...(above?.(row) ?? []),
        line,
        ...(below?.(row) ?? []),
      );
      mark?.(row, group);
      return { row, group };
    });
    const foot = Page.element("tfoot", {}, ...(total ? [total] : []));
    const headings = columns.map(({ title, kind = "figure" }) =>
      Page.element(
        "th",
        { scope: "col", class: `pn-${kind}` },
        Page.element("button", { type: "button" }, title),
      ),
    );
    /** @param {typeof groups} ordered */
    const arrange = (ordered) => ordered.forEach(({ group }) => foot.before(group));

    columns.forEach((column, i) =>
      headings[i].addEventListener("click", () => {
        const orders = ["descending", "ascending"];
        if (column.kind && column.kind !== "figure") orders.reverse();
        const order = orders[orders.indexOf(headings[i].getAttribute("aria-sort") ?? "") + 1];
        for (const heading of headings) heading.removeAttribute("aria-sort");
        if (!order) return arrange(groups);
        headings[i].setAttribute("aria-sort", order);
        const sign = order === "ascending" ? 1 : -1;
        arrange(
          [...groups].sort(
            (a, b) => sign * Tables.compare(column.value(a.row), column.value(b.row)),
          ),
        );
      }),
    );
    const head = Page.element("thead", {}, Page.element("tr", {}, ...headings));
    const table = Page.element("table", { class: "pn-table", "aria-label": label }, head, foot);
    arrange(groups);
    return Page.element("div", { class: "pn-scroll" }, table);
  },

  collator: new Intl.Collator("en", { numeric: true }),

  /** @param {number | string} a @param {number | string} b */
  compare(a, b) {
    if (typeof a === "number" && typeof b === "number") return a - b;
    return Tables.collator.compare(String(a), String(b));
  },

  /**
   * @template Row
   * @param {string} title @param {(row: Row) => number | undefined} value @param {number} decimals
   * @returns {TableColumn<Row>}
   */
  figure(title, value, decimals) {
    return {
      title,
      value: (row) => value(row) ?? 0,
      cell: (row) => value(row)?.toFixed(decimals) ?? "",
    };
  },

  /**
   * @template Row
   * @param {string} title @param {(row: Row) => number} value @param {number} decimals
   * @returns {TableColumn<Row>}
   */
  share(title, value, decimals) {
    return { title, value, cell: (row) => Cells.share(value(row), decimals) };
  },

  /**
   * As many as the text report has.
   * @param {Doc.Source} report
   */
  decimals({ window, totals }) {
    const all = (totals.running_ns ?? 0) + (totals.runnable_ns ?? 0) + (totals.blocked_ns ?? 0);
    return (window.duration_ns || all) < 10e9 ? 3 : 2;
  },

  /**
   * Samples and times. What the profile has none of may not be measured, so it has no column.
   * @param {Doc.Report} report
   * @param {boolean} runnableApart or else it counts as blocked
   * @returns {TableColumn<Doc.Times>[]}
   */
  times(report, runnableApart) {
    const decimals = Tables.decimals(report);
    /** @type {[string, ...Doc.TimeKey[]][]} */
    const sums = [
      ["Running", "running_ns"],
      runnableApart ? ["Runnable", "runnable_ns"] : [""],
      runnableApart ? ["Blocked", "blocked_ns"] : ["Blocked", "blocked_ns", "runnable_ns"],
      ["Spinning", "spinning_ns"],
      ["Waiting", "waiting_ns"],
    ];
    /** @type {TableColumn<Doc.Times>[]} */
    const columns = sums.map(([title, ...keys]) => {
      /** @param {Doc.Times} row */
      const value = (row) => keys.reduce((sum, key) => sum + (row[key] ?? 0), 0);
      return { title, value, cell: (row) => Words.seconds(value(row), decimals) };
    });
    columns.unshift({
      title: "Samples",
      value: (row) => row.samples ?? 0,
      cell: (row) => Words.integer(row.samples ?? 0),
    });
    return columns.filter((column) => column.value(report.totals) !== 0);
  },
};
