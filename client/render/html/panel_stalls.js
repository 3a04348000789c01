// @ts-check
// Stalls: a row for each group of like ones, over where they were and what they waited for.
{
  const NOTABLE_RUNNABLE_SHARE = 0.2;

  /** @param {string} instant @param {string} [knownDay] */
  function spellMoment(instant, knownDay) {
    const { day, time } = Words.local(instant);
    const part = new Date(instant).toISOString().slice(19, 23);
    return `${day === knownDay ? "" : `${day} `}${time}${part}`;
  }

  /** @param {Doc.StallGroup} group */
  function describeWait({ child, lock, runnable_ns, total_ns, throttled }) {
    const share = runnable_ns / Math.max(total_ns, 1);
    const denied = throttled ? "its cgroup's CPU quota" : "a CPU";
    return [
      child ? `child ${child.pid}${child.command ? `: ${child.command}` : ""}` : "",
      lock && !child ? Words.lock(lock) : "",
      share >= NOTABLE_RUNNABLE_SHARE ? `${denied}, ${Math.round(100 * share)}% of the time` : "",
    ]
      .filter(Boolean)
      .join("; ");
  }

  /** @param {Doc.StallGroup} group */
  function describeTimes(group) {
    const { day, zone } = Words.local(group.first_start);
    const first = `${spellMoment(group.first_start)} ${zone}`;
    const times =
      group.count > 1
        ? `${group.began ? "began" : "first"} ${first}, ` +
          `last ${spellMoment(group.last_start, day)}, worst ${spellMoment(group.worst_start, day)}`
        : first;
    const doubt = Words.milliseconds(group.uncertainty_ns);
    return `${times} (within ${doubt})${group.ongoing ? "; not over" : ""}`;
  }

  /** @param {Doc.StallGroup} group */
  function drawDetails(group) {
    const { where, holder_frames: holder = [] } = group;
    /** @type {[string, Node | string][]} */
    const details = [
      ["in", where.length ? Cells.namedChain(where) : ""],
      ["for", describeWait(group)],
      ["holder", holder.length ? Cells.namedChain(holder) : ""],
      ["when", describeTimes(group)],
    ];
    return details
      .filter(([, content]) => content)
      .map(([label, content]) =>
        Page.element(
          "tr",
          { class: "pn-sub" },
          Page.element("td", { class: "pn-figure" }, Cells.muted(label)),
          Page.element("td", { class: "pn-name", colspan: "6" }, content),
        ),
      );
  }

  /**
   * @param {string} title @param {(group: Doc.StallGroup) => number | undefined} ns
   * @returns {TableColumn<Doc.StallGroup>}
   */
  const lengthColumn = (title, ns) => ({
    title,
    value: (group) => ns(group) ?? 0,
    cell: (group) => (ns(group) ? Words.milliseconds(ns(group) ?? 0) : "–"),
  });

  /** @param {Doc.StallGroup} group */
  function drawThread({ tid, name, n_threads }) {
    const text = `${tid} ${name}${n_threads > 1 ? ` and ${n_threads - 1} more` : ""}`;
    return Cells.link(text, "pn-thread", "Show in the flame graph", () =>
      Page.selectThread({ tid, name }),
    );
  }

  /** @param {Doc.StallGroup[]} rows */
  const drawTable = (rows) =>
    Tables.sortable({
      label: "Stalls",
      rows,
      columns: [
        Tables.figure("Count", (group) => group.count, 0),
        lengthColumn("Median", (group) => group.median_ns),
        lengthColumn("Worst", (group) => group.worst_ns),
        lengthColumn("Total", (group) => group.total_ns),
        lengthColumn("Every", (group) => group.period_ns),
        {
          title: "State",
          kind: "text",
          value: (group) => group.state,
          cell: ({ state, stopped }) => Cells.state(state, stopped ? "stopped" : state),
        },
        { title: "Thread", kind: "name", value: (group) => group.tid, cell: drawThread },
      ],
      below: drawDetails,
    });

  /** @param {Doc.Stalls} stalls */
  function describeReach({ shortest_visible_ns, shortest_visible_best_ns, n_threads_watched }) {
    const [best, worst] = [shortest_visible_best_ns ?? 0, shortest_visible_ns ?? 0];
    const shortest = (worst > 1.5 * best ? [best, worst] : [worst]).map(Words.milliseconds);
    const watched = Words.count(n_threads_watched, "thread that keeps", "threads that keep");
    return (
      `A stall shorter than ${shortest.join(" to ")} could have gone unseen. ` +
      `They were looked for in the ${watched} returning to an idle wait.`
    );
  }

  /** @param {Doc.Stalls} stalls */
  function showStalls(stalls) {
    const { groups, dropped, n_threads_watched } = stalls;
    if (!groups.length && !dropped && !n_threads_watched) return;
    const limits = [
      groups.length ? "" : "No stalls.",
      n_threads_watched ? describeReach(stalls) : "",
      dropped ? `${Words.count(dropped, "more was", "more were")} found, but not kept.` : "",
    ];
    Page.byId("stalls").append(
      ...(groups.length ? [Page.element("h2", {}, "Stalls"), drawTable(groups)] : []),
      Cells.footnote(limits.filter(Boolean).join(" ")),
    );
  }

  Page.onReady(({ report }) => report?.stalls && showStalls(report.stalls));
}
