// @ts-check
/*
 * Preloaded into the program of "profctl calls -- node app.js". It counts calls through an
 * inspector session inside the process, which opens no port, and writes a line of JSON to profctl:
 *
 *   {"resend": whether a SIGINT was caught that should have ended the program,
 *    "functions": [[name, url, line, column, count], ...],    count -1: V8 has no exact one
 *    "nodes": [[parent, function, self_us], ...],             parents first; -1: none
 *    "duration_us": N, "workers": N, "children": N}
 *
 * or {"error": text}. Nothing here may throw into the program or keep it alive.
 */
"use strict";

const SAMPLE_INTERVAL_US = 1000;
// Names the function that the listener calls, and the code that calls it.
const FINISH_KEY = "profctl.calls.finish";

/** @typedef {{fd: number, inode: number}} Channel */
/** @typedef {{request: number, reply: Channel, options: string | null}} Setup */
/** @typedef {[name: string, url: string, line: number, column: number, count: number]} Row */

/**
 * The thread that takes profctl's request, since the main one may never return to its event loop.
 * It runs from its source text, so it can use nothing else in this file.
 * @param {number} fd
 * @param {string} key
 */
function listen(fd, key) {
  const socket = new (require("net").Socket)({ fd, readable: true, writable: false });
  /** @param {boolean} interrupted */
  const finish = (interrupted) => {
    // Not before now: Node announces a connected session when it exits.
    const session = new (require("inspector").Session)();
    session.connectToMainThread();
    const expression = `process[Symbol.for("${key}")](${interrupted}) //# sourceURL=${key}`;
    session.post("Runtime.evaluate", { expression });
    session.disconnect();
  };
  socket.on("data", (/** @type {Uint8Array} */ bytes) => finish(bytes[0] === "i".charCodeAt(0)));
  socket.on("end", () => finish(false));
  socket.on("error", () => finish(false));
}

/** A script's text, which relates the counters' offsets to the sampler's lines and columns. */
class Source {
  /**
   * @param {string} text
   * @param {V8Script} script
   */
  constructor(text, script) {
    this.text = text;
    this.firstLine = script.startLine;
    this.lineStarts = [-script.startColumn];
    for (const end of text.matchAll(/\r\n|[\n\r\u2028\u2029]/g))
      this.lineStarts.push((end.index ?? 0) + end[0].length);
  }

  /** @param {V8Frame} frame */
  offsetOf(frame) {
    return this.lineStarts[frame.lineNumber - this.firstLine] + frame.columnNumber;
  }

  /**
   * @param {number} offset
   * @returns {[line: number, column: number]} from 1
   */
  positionOf(offset) {
    let low = 0;
    for (let high = this.lineStarts.length; high - low > 1; ) {
      const middle = (low + high) >> 1;
      if (this.lineStarts[middle] <= offset) low = middle;
      else high = middle;
    }
    return [low + this.firstLine + 1, offset - this.lineStarts[low] + 1];
  }

  /**
   * V8 places a function at its parameters, but starts its counter at its keyword or name.
   * @param {V8Range} range
   */
  placeOf({ startOffset, endOffset }) {
    const head = this.text.slice(startOffset, Math.min(endOffset, startOffset + 256));
    if (/^(async\s*\(|(async\s+)?[\p{ID_Continue}$]+\s*=>|class\b)/u.test(head)) return startOffset;
    return startOffset + Math.max(head.indexOf("("), 0);
  }
}

/** The functions that were called, and which of them a sampled frame is. */
class Functions {
  constructor() {
    /** @type {Row[]} */
    this.rows = [];
    /** @type {Map<string, {source: Source, byName: Map<string, (V8Range & {row: number})[]>}>} */
    this.scripts = new Map();
    /** @type {Map<string, number>} */
    this.found = new Map();
  }

  /**
   * @param {V8Coverage} script
   * @param {Source} source
   */
  add(script, source) {
    const byName = new Map();
    this.scripts.set(script.scriptId, { source, byName });
    script.functions.forEach(({ functionName: name, ranges: [range], isBlockCoverage }, index) => {
      if (range.count === 0) return;
      const isWhole = index === 0 && !name && range.startOffset === 0;
      const position = source.positionOf(isWhole ? 0 : source.placeOf(range));
      // The counter has 32 bits, and the protocol gives it a sign.
      const count = isBlockCoverage ? range.count >>> 0 : -1;
      if (!byName.has(name)) byName.set(name, []);
      byName.get(name).push({ ...range, row: this.rows.length });
      this.rows.push([name, script.url, ...position, count]);
    });
  }

  /**
   * @param {V8Frame} frame
   * @returns {number} its row, or -1
   */
  find(frame) {
    const script = this.scripts.get(frame.scriptId);
    if (!script) return -1;
    const key = [frame.scriptId, frame.lineNumber, frame.columnNumber, frame.functionName].join();
    let row = this.found.get(key);
    if (row === undefined) {
      const offset = script.source.offsetOf(frame);
      // The sampler knows an accessor without its "get" or "set" in some versions.
      const candidates = ["", "get ", "set "]
        .flatMap((prefix) => script.byName.get(prefix + frame.functionName) ?? [])
        .filter((range) => range.startOffset <= offset && offset <= range.endOffset);
      // The innermost one starts last.
      row = candidates.sort((a, b) => a.startOffset - b.startOffset).pop()?.row ?? -1;
      this.found.set(key, row);
    }
    return row;
  }
}

/**
 * @param {V8Profile} profile
 * @param {Functions} functions
 */
function flatten(profile, functions) {
  const byId = new Map(profile.nodes.map((node) => [node.id, { node, us: 0 }]));
  // A sample lasts until the next.
  profile.samples.forEach((id, index) => {
    const sampled = byId.get(id);
    if (sampled) sampled.us += profile.timeDeltas[index + 1] ?? 0;
  });

  const nodes = [];
  const queue = [[profile.nodes[0].id, -1]];
  for (const [id, parent] of queue) {
    const entry = byId.get(id);
    if (!entry) continue;
    for (const child of entry.node.children ?? []) queue.push([child, nodes.length]);
    nodes.push([parent, functions.find(entry.node.callFrame), Math.max(entry.us, 0)]);
  }
  return nodes;
}

/** V8's counters and sampler. */
class Recorder {
  constructor() {
    this.session = new (require("inspector").Session)();
    this.session.connect();
    this.call("Profiler.enable");
    // Without "detailed", V8 stops optimizing, and counts each resumed await or yield as a call.
    this.call("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
    this.call("Profiler.setSamplingInterval", { interval: SAMPLE_INTERVAL_US });
    this.call("Profiler.start");
  }

  /**
   * A session on its own thread answers at once.
   * @param {string} method
   * @param {object} parameters
   * @returns {any}
   */
  call(method, parameters = {}) {
    /** @type {[Error | null, unknown]} */
    let answer = [new Error(`${method} did not answer`), null];
    this.session.post(method, parameters, (/** @type {typeof answer} */ ...got) => (answer = got));
    if (answer[0]) throw answer[0];
    return answer[1];
  }

  /** Only once: after a reset, V8 may leave out functions that run only as optimized code. */
  stop() {
    try {
      /** @type {V8Coverage[]} */
      const coverage = this.call("Profiler.takePreciseCoverage").result;
      /** @type {V8Profile} */
      const profile = this.call("Profiler.stop").profile;
      const functions = this.locate(coverage);
      const duration_us = profile.endTime - profile.startTime;
      return { functions: functions.rows, nodes: flatten(profile, functions), duration_us };
    } finally {
      this.session.disconnect();
    }
  }

  /** @param {V8Coverage[]} coverage */
  locate(coverage) {
    const functions = new Functions();
    /** @type {Map<string, V8Script>} */
    const parsed = new Map();
    this.session.on("Debugger.scriptParsed", (/** @type {{params: V8Script}} */ { params }) =>
      parsed.set(params.scriptId, params),
    );
    this.call("Debugger.enable");
    for (const script of coverage) {
      const { scriptId, url } = script;
      if (url === FINISH_KEY || url.endsWith(require("path").basename(__filename))) continue;
      const known = parsed.get(scriptId);
      const text = known ? this.call("Debugger.getScriptSource", { scriptId }).scriptSource : "";
      functions.add(script, new Source(text, known ?? { scriptId, startLine: 0, startColumn: 0 }));
    }
    return functions;
  }
}

/**
 * @param {Channel} channel
 * @param {object} message
 */
function send({ fd, inode }, message) {
  const fs = require("fs");
  try {
    // The program may have closed the descriptor, and its number may now be a file's.
    if (fs.fstatSync(fd).ino !== inode) return false;
    // Half a surrogate pair in a name is valid to JavaScript alone.
    const whole = (/** @type {string} */ _, /** @type {unknown} */ value) =>
      typeof value === "string" ? value.replace(/[\p{Surrogate}\0]/gu, "\ufffd") : value;
    fs.writeFileSync(fd, JSON.stringify(message, whole) + "\n");
    fs.closeSync(fd);
    return true;
  } catch {
    return false; // profctl has gone
  }
}

/** Ends the count at exit, at Ctrl-C or on request, whichever is first. */
class Run {
  /** @param {Setup} setup */
  constructor(setup) {
    this.reply = setup.reply;
    this.finished = false;
    this.others = { workers: 0, children: 0 };
    this.emit = process.emit;
    this.listener = new (require("worker_threads").Worker)(
      `(${listen})(${setup.request}, "${FINISH_KEY}")`,
      { eval: true, execArgv: [], env: {} },
    );
    this.listener.on("error", () => {}).unref();
    this.watchChildren();
    this.recorder = new Recorder();
    this.hook();
  }

  /** Node 18 has no event for them. */
  watchChildren() {
    const { others } = this;
    const { prototype } = require("child_process").ChildProcess;
    const { spawn } = prototype;
    prototype.spawn = function (/** @type {unknown[]} */ ...args) {
      others.children++;
      return spawn.apply(this, args);
    };
  }

  /** Wraps instead of listening: it has to run after the program's listeners, unseen by them. */
  hook() {
    const run = this;
    const reallyExit = process.reallyExit;
    process.reallyExit = function (/** @type {unknown[]} */ ...args) {
      run.finish(false);
      return reallyExit.apply(this, args);
    };
    process.emit = function (/** @type {unknown[]} */ ...args) {
      const [event, subject, signalNumber] = args;
      if (event === "worker" && subject === run.listener) return false;
      if (event === "worker") run.others.workers++;
      if (event === "SIGINT" && typeof signalNumber === "number") run.finish(true);
      try {
        return run.emit.apply(this, args);
      } finally {
        if (event === "exit") run.finish(false);
        if (event === "removeListener" && subject === "SIGINT" && !run.finished) run.catchSigint();
      }
    };
    Object.defineProperty(process, Symbol.for(FINISH_KEY), { value: this.finish.bind(this) });
    this.catchSigint();
  }

  /** Node catches a signal on hearing of a listener; a real one would show in listenerCount(). */
  catchSigint() {
    this.emit.call(process, "newListener", "SIGINT", () => {});
  }

  /** @param {boolean} interrupted whether a SIGINT was caught that no listener has had yet */
  finish(interrupted) {
    if (this.finished) return;
    this.finished = true;
    const resend = interrupted && process.listenerCount("SIGINT") === 0;
    let result;
    try {
      result = { ...this.recorder.stop(), ...this.others };
    } catch (error) {
      result = { error: String(error) };
    }
    // Node gives the signal its default action back, unless the program listens for it.
    this.emit.call(process, "removeListener", "SIGINT", () => {});
    // Better from profctl: a Node that kills itself announces the listener's session first.
    if (!send(this.reply, { resend, ...result }) && resend) process.kill(process.pid, "SIGINT");
  }
}

function main() {
  const text = process.env.PROFCTL_CALLS;
  if (!text || !require("worker_threads").isMainThread) return;
  /** @type {Setup} */
  const setup = JSON.parse(text);
  // The program and its children see the user's own environment.
  delete process.env.PROFCTL_CALLS;
  if (setup.options === null) delete process.env.NODE_OPTIONS;
  else process.env.NODE_OPTIONS = setup.options;
  try {
    new Run(setup);
  } catch (error) {
    send(setup.reply, { error: String(error) });
  }
}

main();
