// @ts-check
// The Thread Summary, and under it the sections of the thread that is chosen there.
{
  /** The lesser of a thread's states is described if it has this share of the thread's time. */
  const NOTABLE = { running: 0.01, blocked: 0.1 };
  const MAX_TITLE = 60;

  /** @typedef {Doc.Thread & {pid: number, label: string}} ThreadRow */

  /**
   * Among many processes, arguments and titles tell those of one program apart.
   * @param {string} name @param {string} [cmdline]
   */
  function findTitle(name, cmdline = "") {
    const line = cmdline.replace(/^\S*\//, "");
    if (!name || !line.startsWith(name)) return "";
    return line.length > MAX_TITLE ? `${line.slice(0, MAX_TITLE)}…` : line;
  }

  /** @param {Doc.Report} report @returns {ThreadRow[]} */
  function listThreads({ processes, totals }) {
    const several = totals.n_processes > 1;
    return processes
      .flatMap(({ pid, comm, cmdline, threads }) =>
        threads.map((thread) => {
          const { name, tid, start_routine: routine, n_threads } = thread;
          const hasRoutine = tid && routine && routine !== name && !(several && routine === "main");
          const owner = several && comm && comm !== name ? `${comm}/` : "";
          const title = several && pid && tid === pid ? findTitle(name, cmdline) : "";
          const label =
            (title || `${owner}${name || "[unnamed]"}${hasRoutine ? `@${routine}` : ""}`) +
            (n_threads > 1 ? ` (${n_threads}\u00a0idle)` : "");
          return { ...thread, pid, label };
        }),
      )
      .sort((a, b) => a.rank - b.rank);
  }

  /** @param {Doc.Place} place */
  function drawPlace({ percent, name, module, in_kernel, caller, lock, syscall, wait_site }) {
    const awaited = lock && (lock.label.includes("@") || lock.contended) ? Words.lock(lock) : "";
    const wait = syscall || wait_site;
    return Page.element(
      "span",
      { class: "pn-place" },
      Cells.muted(`${percent.toFixed(0)}%\u00a0`),
      module === "kernel" ? Cells.muted("kernel::") : "",
      Cells.functionName(name),
      in_kernel && module !== "kernel" ? Cells.muted(" (kernel)") : "",
      wait && !awaited && !name.includes(wait) ? Cells.muted(` (${wait})`) : "",
      ...(caller ? [" from ", Cells.functionName(caller)] : []),
      awaited && `, on ${awaited}`,
    );
  }

  /** @param {Doc.Thread} thread */
  function drawPlaces(thread) {
    const {
      running_ns: running = 0,
      runnable_ns: runnable = 0,
      blocked_ns: blocked = 0,
      stuck_now,
    } = thread;
    const total = running + runnable + blocked;
    const cell = Page.element("div", { class: "pn-places" });
    /** @param {string} state @param {Doc.Place[]} [places] */
    const add = (state, places = []) => {
      const notable = places.filter((place, i) => i === 0 || place.percent >= 1);
      if (!notable.length) return;
      cell.append(Cells.state(state), Page.element("span", {}, ...notable.map(drawPlace)));
    };
    if (running >= Math.min(blocked, total * NOTABLE.running) || (thread.cpu_percent ?? 0) >= 1)
      add("running", thread.running_in);
    if (stuck_now) {
      const caller = stuck_now.caller ? [", in ", Cells.functionName(stuck_now.caller)] : [];
      cell.append(
        Page.element("strong", { class: "pn-danger" }, "now"),
        Page.element("span", {}, Words.now(stuck_now), ...caller),
      );
    } else if (blocked >= running || blocked >= total * NOTABLE.blocked) {
      add("blocked", thread.blocked_in);
    }
    return cell;
  }

  /** @param {Doc.Report} report @param {ThreadRow[]} rows @returns {TableColumn<ThreadRow>[]} */
  function listIds(report, rows) {
    /** @type {TableColumn<ThreadRow>[]} */
    const columns = [
      { title: "PID", kind: "id", value: (row) => row.pid, cell: (row) => String(row.pid || "") },
      { title: "TID", kind: "id", value: (row) => row.tid, cell: (row) => String(row.tid || "") },
    ];
    const needsPid =
      report.totals.n_processes > 1 && rows.some(({ pid, tid }) => pid && pid !== tid);
    return columns
      .slice(needsPid ? 0 : 1)
      .filter((column) => rows.some((row) => column.value(row)));
  }

  /** @param {ThreadRow} row @param {(row: ThreadRow) => void} choose */
  function drawName(row, choose) {
    const name = row.functions
      ? Cells.link("", "pn-thread", "Show its tables", () => choose(row))
      : Page.element("span");
    name.append(...row.label.split(/(?=@)/).flatMap((part) => [Page.element("wbr"), part]));
    return name;
  }

  /**
   * @param {Doc.Report} report
   * @param {ThreadRow[]} rows
   * @param {(row: ThreadRow) => void} choose
   */
  function drawSummary(report, rows, choose) {
    const { omitted } = report;
    const ids = listIds(report, rows);
    /** @type {TableColumn<Doc.Figures>[]} */
    const figures = [
      report.totals.cpu_percent === undefined
        ? Tables.share("% Total", (row) => row.percent_of_report, 1)
        : Tables.share("% CPU", (row) => row.cpu_percent ?? 0, 1),
      ...Tables.times(report, true),
    ];
    const total = omitted && Tables.line(figures, (column) => column.cell(omitted));
    total?.prepend(
      Page.element(
        "td",
        { colspan: String(ids.length + 1) },
        Words.count(omitted?.n_threads ?? 0, "other thread"),
      ),
    );
    /** @type {TableColumn<ThreadRow>[]} */
    const columns = [
      ...ids,
      {
        title: "Thread",
        kind: "text",
        value: (row) => row.label,
        cell: (row) => drawName(row, choose),
      },
      ...figures,
      {
        title: "Mostly in",
        kind: "name",
        cell: drawPlaces,
        value: (row) => (row.running_in?.[0] ?? row.blocked_in?.[0])?.name ?? "",
      },
    ];
    return Tables.sortable({
      label: "Thread Summary",
      rows,
      columns,
      total,
      mark: (row, group) => (group.dataset.rank = String(row.rank)),
    });
  }

  class ThreadChooser {
    /** @param {Doc.Report} report @param {ThreadRow[]} rows those that have sections */
    constructor(report, rows) {
      this.report = report;
      this.rows = rows;
      this.row = rows[0];
      this.picker = Page.element(
        "select",
        { id: "thread-picker", "aria-label": "The thread whose tables are shown" },
        ...rows.map((row) => Page.element("option", {}, `${row.tid || ""} ${row.label}`)),
      );
      this.picker.addEventListener("change", () => this.choose(rows[this.picker.selectedIndex]));
      this.tabs = Cells.tabs(
        "section",
        ThreadSections.all.map((section) => ({
          ...section,
          draw: () =>
            new ThreadSections(report, this.row, (index) => this.showEntry(index)).draw(section),
        })),
      );
      this.toFlame = Cells.button(
        "Show in the flame graph",
        "Limit the flame graph to this thread",
        () => Page.selectThread({ tid: this.row.tid || undefined, name: this.row.name }),
      );
      this.heading = Page.element(
        "div",
        { class: "pn-chooser" },
        Page.element("h2", {}, "Thread"),
        this.picker,
        this.toFlame,
      );
    }

    /** @param {ThreadRow} row */
    choose(row) {
      this.row = row;
      // The document does not list a group's members.
      this.toFlame.hidden = row.n_threads > 1;
      this.picker.selectedIndex = this.rows.indexOf(row);
      for (const group of Page.byId("tables").querySelectorAll("tbody[data-rank]"))
        group.setAttribute(
          "aria-current",
          String(group.getAttribute("data-rank") === String(row.rank)),
        );
      this.tabs.show();
    }

    /** @param {number} index */
    showEntry(index) {
      if (!document.getElementById(`entry-${index}`)) this.tabs.show("graph");
      const entry = Page.byId(`entry-${index}`);
      entry.scrollIntoView({ block: "center" });
      entry.focus({ preventScroll: true });
    }
  }

  /** @param {Doc.Report} report */
  function showThreads(report) {
    const rows = listThreads(report);
    const detailed = rows.filter((row) => row.functions);
    const chooser = detailed.length ? new ThreadChooser(report, detailed) : undefined;
    const tables = Page.byId("tables");
    tables.append(Page.element("h2", {}, "Thread Summary"));
    if (!rows.length)
      return tables.append(Cells.footnote("No thread spent time in the period and states chosen."));
    tables.append(
      drawSummary(report, rows, (row) => {
        chooser?.choose(row);
        chooser?.heading.scrollIntoView({ block: "start" });
        chooser?.picker.focus({ preventScroll: true });
      }),
    );
    if (report.omitted)
      tables.append(
        Cells.footnote(
          "The flame graph has every thread. For the tables of another, export with --tid.",
        ),
      );
    if (!chooser) return;
    tables.append(
      Page.element("div", { class: "pn-sections" }, chooser.heading, chooser.tabs.element),
    );
    chooser.choose(detailed[0]);
  }

  Page.onReady(({ report }) => report && showThreads(report));
}
