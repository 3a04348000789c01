// @ts-check
// The top of the page: who, when, how busy, how far to trust it, and what was found.
{
  const MAX_GAPS = 6;
  const MAX_HOSTS = 6;

  /** @typedef {[label: string, content: Node | string | undefined | false]} Fact */

  /**
   * Those without content are left out.
   * @param {Fact[]} facts
   */
  function listFacts(facts) {
    const items = facts.flatMap(([label, content]) =>
      content
        ? [Page.element("dt", {}, label), Page.element("dd", { "data-fact": label }, content)]
        : [],
    );
    return Page.element("dl", { class: "pn-facts" }, ...items);
  }

  /** @param {string} text */
  const warn = (text) => Page.element("span", { class: "pn-warning" }, text);

  /** @param {Doc.Window} window */
  function describeGaps({ gaps, duration_ns, covered_ns }) {
    const listed = gaps.slice(0, MAX_GAPS).map((gap) => Words.span(gap.since, gap.until));
    const more = gaps.length > MAX_GAPS ? ` and ${gaps.length - MAX_GAPS} more` : "";
    return warn(
      `${Words.length(duration_ns - covered_ns)} not recorded: ${listed.join(", ")}${more}`,
    );
  }

  /** @param {Doc.Source} source */
  function describeTime(source) {
    const { totals } = source;
    const items = /** @type {const} */ (["running", "runnable", "blocked"]).flatMap((state) => {
      const ns = totals[`${state}_ns`];
      if (!ns) return [];
      const item = Cells.state(state, `${Words.seconds(ns, Tables.decimals(source))} ${state}`);
      if (state === "running" && totals.cpu_percent !== undefined)
        item.append(Page.element("strong", {}, ` (${totals.cpu_percent.toFixed(1)}% of one CPU)`));
      return [item, " "];
    });
    return items.length > 0 && Page.element("span", { class: "pn-times" }, ...items);
  }

  /** @param {Doc.Source} source */
  function describeQuality({ quality, totals }) {
    if (!quality.samples && !quality.cpu_hz && totals.n_threads && !quality.counts_only)
      return "times only, without sample counts";
    const rates = [
      quality.cpu_hz > 0 && `${quality.cpu_hz.toFixed(0)} Hz on CPU`,
      quality.sweep_hz > 0 && `${quality.sweep_hz.toFixed(0)} Hz off CPU`,
    ]
      .filter(Boolean)
      .join(", ");
    const line = Page.element(
      "span",
      {},
      Words.count(quality.samples, "sample"),
      rates && ` (${rates})`,
    );
    // Other tools' files do not say what was lost.
    const isOurs = quality.sweep_hz > 0 || Boolean(totals.process?.cgroup);
    for (const flaw of /** @type {const} */ (["lost", "truncated", "unnamed"])) {
      const text = `${Words.integer(quality[flaw])} ${flaw}`;
      const causes = Object.entries(flaw === "truncated" ? (quality.truncated_by ?? {}) : {})
        .filter(([, count]) => count)
        .map(([cause, count]) => `${cause}: ${count}`)
        .join(", ");
      if (quality[flaw]) line.append(", ", warn(text), causes && Cells.muted(` (${causes})`));
      else if (isOurs) line.append(`, ${text}`);
    }
    if (quality.counts_only) line.append("; counts only, without times");
    if (quality.kernel_hidden) line.append("; kernel frames need root or the group profd");
    return line;
  }

  /** @param {Doc.Pruning} pruning @returns {Fact[]} */
  function describePruning({ focus = [], skip = [], percent } = {}) {
    const kept = percent === undefined ? "" : `, which is ${percent.toFixed(1)}% of the whole`;
    return [
      ["Focus", focus.length > 0 && warn(`only what lies under ${focus.join(", ")}${kept}`)],
      ["Skip", skip.length > 0 && warn(`${skip.join(", ")}: their time goes to the caller`)],
    ];
  }

  /** @param {{n_rules: number, n_processes?: number}} exclusions */
  function describeExclusions({ n_rules, n_processes }) {
    const noun = n_processes === 1 ? "process" : "processes";
    const count = n_processes === undefined ? "" : `${n_processes} ${noun} when this was made, `;
    return `${count}by ${Words.count(n_rules, "rule")} in profd.conf`;
  }

  /** @param {{name: string}[]} hosts */
  function listHosts(hosts) {
    const names = hosts.slice(0, MAX_HOSTS).map(({ name }) => name);
    const more = hosts.length > MAX_HOSTS ? ` and ${hosts.length - MAX_HOSTS} more` : "";
    return `${names.join(", ")}${more}`;
  }

  /** @param {Doc.Fleet} fleet @returns {Fact[]} */
  function describeFleet({ hosts, silent, n_damaged, stackless_ns }) {
    const partial = hosts.filter((host) => host.partial);
    partial.sort((a, b) => a.covered_ns - b.covered_ns);
    return [
      ["Hosts", `${listHosts(hosts)}; rates are per host`],
      ["Partial", partial.length > 0 && warn(`only part of the period: ${listHosts(partial)}`)],
      ["Silent", silent.length > 0 && warn(`none of the period: ${listHosts(silent)}`)],
      ["Damaged", n_damaged > 0 && warn(`${Words.count(n_damaged, "batch", "batches")} left out`)],
      ["Stacks", stackless_ns > 0 && warn(`${Words.length(stackless_ns)} is only [other]`)],
    ];
  }

  /** @param {Doc.Source} source */
  const nameWho = ({ fleet, totals }) =>
    fleet ? Words.count(fleet.hosts.length, "host") : Words.who(totals);

  /** @param {Doc.Source & {measured_ns?: number}} source @returns {Fact[]} */
  function describe(source) {
    const { since, until, duration_ns, covered_ns, gaps } = source.window;
    const { process, unit, container } = source.totals;
    const { measured_ns = covered_ns, exported_with } = source;
    const cut = source.exported_pruned ? "was cut down with" : "holds only what matched";
    const command = process?.cmdline || process?.exe;
    const life = measured_ns < 0.99 * covered_ns ? `; alive for ${Words.length(measured_ns)}` : "";
    return [
      ["Command", command && Page.element("code", { class: "pn-cmdline" }, command)],
      ["Before exec", process?.earlier_images?.join(", ")],
      ["Unit", unit],
      ["Container", container?.slice(0, 12)],
      [
        "Period",
        !!since &&
          !!until &&
          `${Words.length(duration_ns)}, from ${Words.span(since, until)}${life}`,
      ],
      ...(source.fleet ? describeFleet(source.fleet) : []),
      ["Gaps", gaps.length > 0 && describeGaps(source.window)],
      ["Saved", exported_with && warn(`the file ${cut} ${exported_with}`)],
      ["Time", describeTime(source)],
      ["Quality", describeQuality(source)],
    ];
  }

  /** @param {Doc.UnnamedModule} module */
  function findRemedy({ name, path = "", build_id = "", problem }) {
    if (problem) return `The cause: ${problem}.`;
    if (name === "libc.so.6" || name.startsWith("ld-linux")) return "Install libc6-dbg.";
    if (/^\/(usr\/(?!local\/)|lib|s?bin\/)/.test(path))
      return `Install the -dbgsym package for ${path}.`;
    if (build_id.length > 2) {
      const file = `/usr/lib/debug/.build-id/${build_id.slice(0, 2)}/${build_id.slice(2)}.debug`;
      return `Run it unstripped, or put its debug file at ${file}`;
    }
    return path.startsWith("/")
      ? "It has no build ID to find a debug file by; run it unstripped."
      : "";
  }

  /** @param {Doc.UnnamedModule} module */
  function describeUnnamed(module) {
    const { percent_of_running: running, percent_of_blocked: blocked } = module;
    const share =
      running >= 5 || running >= blocked
        ? `${running.toFixed(0)}% of the running`
        : `${blocked.toFixed(0)}% of the blocked`;
    const id = module.build_id ? ` (build ID ${module.build_id})` : "";
    const name = module.name || "Code in no known module";
    return `${name} lacks names for ${share} time${id}. ${findRemedy(module)}`;
  }

  /** @param {Doc.Report} report */
  function listNotes(report) {
    const explained = (report.findings ?? []).some(({ kind }) => kind === "unnamed-jit");
    /** @type {(Node | string)[][]} */
    const notes = (report.unnamed_modules ?? [])
      .filter(({ name }) => !(explained && name === "[anon]"))
      .map((module) => [describeUnnamed(module)]);
    const children = report.busy_children;
    if (children) {
      const count = Words.count(children.n_processes, "child process", "child processes");
      notes.unshift([
        `Most of the work is not in this report: ${children.at_least ? "at least " : ""}${count} ` +
          `ran for ${Words.length(children.running_ns)}. To see it: `,
        Cells.command(`profctl report --pid ${children.pid} --children`),
      ]);
    }
    return notes.map((note) => Page.element("p", { class: "pn-note" }, warn("Note "), ...note));
  }

  /**
   * The text gives the start in UTC, and the rest of the page is in the reader's zone.
   * @param {string} text @param {string} start
   */
  function localise(text, start) {
    const { day, time, zone } = Words.local(start);
    const given = new RegExp(`(${start.slice(0, 10)} )?${start.slice(11, 19)} UTC`, "g");
    return text.replace(given, (_, dated) => `${dated ? `${day} ` : ""}${time} ${zone}`);
  }

  /** @param {Doc.Finding} finding */
  function drawFinding({ kind, severity, text, start, evidence, next_command }) {
    const lines = (evidence ?? []).map((item) =>
      Page.element(
        "li",
        {},
        item.text,
        item.frames?.length ? ": " : "",
        Cells.namedChain(item.frames ?? []),
      ),
    );
    return Page.element(
      "article",
      { class: "pn-finding", "data-severity": severity },
      Page.element("h3", {}, kind, Cells.muted(` ${severity}`)),
      Page.element("p", {}, start ? localise(text, start) : text),
      lines.length ? Page.element("ul", {}, ...lines) : "",
      next_command && Page.element("p", {}, Cells.muted("Next "), Cells.command(next_command)),
    );
  }

  /** @param {Doc.Report} report */
  function showReport(report) {
    const { totals, findings = [], findings_omitted } = report;
    const commands = new Set(report.processes.filter(({ pid }) => pid).map(({ comm }) => comm));
    const isOneProgram = !totals.process && !report.omitted && commands.size === 1;
    const who = `${isOneProgram ? `${[...commands][0]}, ` : ""}${nameWho(report)}`;
    const threads = Words.count(totals.n_threads, report.fleet ? "thread name" : "thread");
    document.title = `${who} – profd`;
    Page.byId("header").append(
      Page.element("h1", {}, who, Cells.muted(` ${threads}`)),
      listFacts([
        ...describe(report),
        ["States", report.states && warn(`only ${report.states.join(", ")}`)],
        ...describePruning(report.pruning),
        ["Omitted", report.exclusions && warn(describeExclusions(report.exclusions))],
      ]),
      ...listNotes(report),
    );
    if (!findings.length) return;
    Page.byId("findings").append(
      Page.element("h2", {}, "Findings"),
      ...findings.map(drawFinding),
      findings_omitted
        ? Cells.footnote(
            `${findings_omitted} more of these kinds are not shown; ` +
              "a narrower selection has room for them.",
          )
        : "",
    );
  }

  /** @param {Doc.Diff} diff */
  function showDiff({ base, current, pruning }) {
    /** @param {string} title @param {Doc.Side} side */
    const draw = (title, side) =>
      Page.element(
        "div",
        { "data-side": title },
        Page.element("h2", {}, Cells.muted(`${title} `), nameWho(side)),
        listFacts(describe(side)),
      );
    document.title = `${nameWho(current)}: differences – profd`;
    Page.byId("header").append(
      Page.element("h1", {}, "Differences"),
      Page.element("div", { class: "pn-sides" }, draw("Base", base), draw("Current", current)),
      listFacts(describePruning(pruning)),
    );
  }

  Page.onReady(({ report, diff }) => (report ? showReport(report) : showDiff(diff)));
}
