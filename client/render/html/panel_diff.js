// @ts-check
// The tables of a difference: the states' totals, then each state by function and by path.
{
  /** In points. Text leaves out smaller changes too. */
  const LEAST_CHANGE = 0.05;

  /** @type {{key: Doc.ChangeTable, title: string}[]} */
  const TABLES = [
    { key: "functions", title: "By function" },
    { key: "inclusive", title: "With callees" },
    { key: "paths", title: "By call path" },
  ];

  /** @param {Doc.Change & {verdict?: string}} row @param {string} text */
  function tint({ change, verdict }, text) {
    const isNoise = verdict === "noise" || Math.abs(change) < LEAST_CHANGE;
    return Page.element(
      "span",
      { class: isNoise ? "pn-muted" : change > 0 ? "pn-grew" : "pn-shrank" },
      text,
    );
  }

  /** @returns {TableColumn<Doc.Change>[]} */
  function listFigures() {
    /** @param {number} change */
    const signed = (change) =>
      Math.abs(change) < LEAST_CHANGE ? "0.0" : `${change > 0 ? "+" : ""}${change.toFixed(1)}`;
    return [
      Tables.figure("Base", (row) => row.base_percent, 1),
      Tables.figure("Current", (row) => row.percent, 1),
      { title: "Change", value: (row) => row.change, cell: (row) => tint(row, signed(row.change)) },
    ];
  }

  /** @param {Doc.ChangedRow} row */
  function nameVerdict({ verdict, base_percent, percent }) {
    if (verdict === "noise") return verdict;
    if (base_percent === 0) return "new";
    if (percent === 0) return "gone";
    return verdict === "unknown" ? "" : verdict;
  }

  /** @param {Doc.ChangedState} state @param {typeof TABLES[number]} table */
  function drawChanges(state, { key, title }) {
    const listed = state[key] ?? [];
    const rows = listed.filter((row) => Math.abs(row.change) >= LEAST_CHANGE);
    const omitted = state.omitted_changes?.[key];
    if (!rows.length) return [Cells.footnote(`Nothing changed by ${LEAST_CHANGE} or more.`)];
    const isJudged = rows.some((row) => row.noise !== undefined);
    /** @type {TableColumn<Doc.ChangedRow>[]} */
    const columns = [
      ...listFigures(),
      ...(isJudged
        ? [Tables.figure("Noise", (/** @type {Doc.ChangedRow} */ row) => row.noise, 1)]
        : []),
      {
        title: "Verdict",
        kind: "id",
        value: nameVerdict,
        cell: (row) => tint(row, nameVerdict(row)),
      },
      {
        title: key === "paths" ? "Path, leaf first" : "Function",
        kind: "name",
        value: (row) => row.name,
        cell: (row) => (row.frames ? Cells.namedChain(row.frames) : Cells.qualified(row)),
      },
    ];
    const sentences = [
      rows.every((row) => row.verdict === "noise") && "Nothing changed beyond the noise.",
      isJudged
        ? "Noise is the most that sampling alone is likely to change a figure."
        : "Noise is unknown, because a profile has no sample counts.",
      rows.length < listed.length && `Changes under ${LEAST_CHANGE} are not shown.`,
      omitted && `${Words.integer(omitted)} more changed; --top N|all lists them.`,
    ];
    return [
      Tables.sortable({ label: `${state.state}: ${title}`, rows, columns }),
      Cells.footnote(sentences.filter(Boolean).join(" ")),
    ];
  }

  /** @param {Doc.Diff} diff */
  function showChanges({ measure, states }) {
    /** @type {TableColumn<Doc.ChangedState>[]} */
    const columns = [
      ...listFigures(),
      {
        title: "State",
        kind: "name",
        value: (row) => row.state,
        cell: (row) => Cells.state(row.state),
      },
    ];
    Page.byId("findings").append(
      Tables.sortable({ label: "States", rows: states, columns }),
      Cells.footnote(
        measure === "rate"
          ? "Figures are rates: 100 is one thread all the time, which when running is one CPU."
          : "Figures are shares, as a profile has no period: " +
              "each state's of all time, the rest of their state.",
      ),
    );
    for (const state of states.filter(({ functions }) => functions?.length)) {
      const tabs = Cells.tabs(
        state.state,
        TABLES.map((table) => ({ ...table, draw: () => drawChanges(state, table) })),
      );
      const heading = Page.element(
        "h2",
        {},
        Cells.state(state.state, `Changes in ${state.state} time`),
      );
      Page.byId("tables").append(
        Page.element("div", { class: "pn-changes" }, heading, tabs.element),
      );
      // Small functions can each be within the noise while their caller is not.
      tabs.show(TABLES.find(({ key }) => state[key]?.some((row) => row.verdict !== "noise"))?.key);
    }
  }

  Page.onReady(({ diff }) => diff && showChanges(diff));
}
