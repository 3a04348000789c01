// @ts-check
/** Figures, times and waits in the words of the text report. */
const Words = {
  /** @param {number} count @param {string} one @param {string} [many] */
  count(count, one, many = `${one}s`) {
    return `${Words.integer(count)} ${count === 1 ? one : many}`;
  },

  /** @param {number} count */
  integer(count) {
    return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
  },

  /** @param {number} ns @param {number} decimals */
  seconds(ns, decimals) {
    const least = 10 ** -decimals;
    if (ns <= 0) return "–";
    return ns / 1e9 < least / 2
      ? `<${least.toFixed(decimals)}s`
      : `${(ns / 1e9).toFixed(decimals)}s`;
  },

  /** @param {number} ns */
  length(ns) {
    const seconds = Math.round(ns / 1e9);
    /** @type {(major: number, unit: string, minor: number, minorUnit: string) => string} */
    const pair = (major, unit, minor, minorUnit) =>
      `${Math.floor(major)}${unit}${minor >= 1 ? ` ${Math.floor(minor)}${minorUnit}` : ""}`;
    if (seconds < 100) return `${(ns / 1e9).toFixed(ns < 10e9 ? 3 : 2)}s`;
    if (seconds < 3600) return pair(seconds / 60, "m", seconds % 60, "s");
    if (seconds < 48 * 3600) return pair(seconds / 3600, "h", (seconds / 60) % 60, "m");
    return pair(seconds / 86400, "d", (seconds / 3600) % 24, "h");
  },

  /**
   * For lengths that are mostly under a second.
   * @param {number} ns
   */
  milliseconds(ns) {
    if (ns < 1e9) return `${Math.floor(ns / 1e6)} ms`;
    return ns < 100e9 ? `${Number((ns / 1e9).toPrecision(3))} s` : Words.length(ns);
  },

  /**
   * In the reader's zone.
   * @param {string | number} instant RFC 3339, or milliseconds since 1970
   */
  local(instant) {
    const date = new Date(instant);
    const minutes = -date.getTimezoneOffset();
    const shifted = new Date(date.getTime() + minutes * 60e3).toISOString();
    const offset = new Date(Math.abs(minutes) * 60e3).toISOString().slice(11, 16);
    const zone = minutes ? `UTC${minutes < 0 ? "-" : "+"}${offset}` : "UTC";
    return {
      day: shifted.slice(0, 10),
      time: shifted.slice(11, 19),
      part: shifted.slice(19, 22),
      zone,
    };
  },

  /** @param {string} since @param {string} until */
  span(since, until) {
    const from = Words.local(since);
    const to = Words.local(until);
    const start = `${from.day} ${from.time}${from.zone === to.zone ? "" : ` ${from.zone}`}`;
    return `${start} to ${from.day === to.day ? "" : `${to.day} `}${to.time} ${to.zone}`;
  },

  /** @param {Doc.Totals} totals */
  who({ process, n_processes }) {
    if (!process) return Words.count(n_processes, "process", "processes");
    if (!process.pid) return process.comm || "Profile";
    return `${process.comm}, PID ${process.pid}${process.exited ? " (exited)" : ""}`;
  },

  /** @param {Doc.Lock} lock */
  lock(lock) {
    let text = lock.label.replace(/^(poll@|pipe@(?=pipe:)|child@(?=any child$))/, "");
    if (lock.holder_tid && lock.kind === "join") text = `join of thread ${lock.holder_tid}`;
    else if (lock.holder_varies) return `${text}, held by various threads`;
    else if (lock.holder_tid) text += `, held by ${lock.holder_tid}`;
    else if (lock.contended || lock.kind === "futex") text += ", holder unknown";
    if (lock.holder_gone) return `${text} (gone)`;
    return lock.holder_name ? `${text} (${lock.holder_name})` : text;
  },

  /** @param {Doc.Now} now */
  now(now) {
    return [
      now.stopped ? "stopped" : now.state,
      now.uninterruptible && "(uninterruptible)",
      now.throttled && "(throttled)",
      now.waited_ns > 0 && `for ${now.at_least ? "at least " : ""}${Words.length(now.waited_ns)}`,
      now.lock?.label && `on ${Words.lock(now.lock)}`,
    ]
      .filter(Boolean)
      .join(" ");
  },

  /** @param {Doc.Named} row */
  remark({ name, syscall, wait_site, inlined }) {
    const wait = [syscall === name && wait_site ? "" : syscall, wait_site]
      .filter(Boolean)
      .join(": ");
    const parts = [inlined && "inlined", wait && `in ${wait}`].filter(Boolean);
    return parts.length ? `(${parts.join("; ")})` : "";
  },

  /** @param {string} [path] */
  basename(path = "") {
    return path.slice(path.lastIndexOf("/") + 1);
  },
};
