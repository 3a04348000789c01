// @ts-check

/**
 * What differs between the graph of a profile and that of a difference.
 * @typedef {FlameProfile | FlameDiff} FlameSubject
 * @typedef {{key: string, label: string, amount: string, colour: string, shown: boolean}} FlameChip
 * @typedef {[label: string, value: string][]} FlameFacts
 * @typedef {[colour: string, label: string][]} FlameLegend
 */

/** With more than this spinning, blocked or waiting, colours are by state until told otherwise. */
const FLAME_STALLED_SHARE = 0.2;

const FLAME_LONGEST_LABEL = 1000;

const FlameText = {
  /** @param {number} ns */
  duration(ns) {
    if (ns >= 1e9) return Words.length(ns);
    const [size, unit] = ns >= 1e6 ? [1e6, "ms"] : ns >= 1e3 ? [1e3, "µs"] : [1, "ns"];
    const value = ns / size;
    return `${value.toFixed(value >= 100 || size === 1 ? 0 : value >= 10 ? 1 : 2)}${unit}`;
  },

  /**
   * Gives up arguments first and then outer scopes, since neighbours mostly share those.
   * @param {string} name
   * @param {number} room in characters
   */
  shorten(name, room) {
    if (name.length <= room) return name;
    const bare = name
      .slice(0, FLAME_LONGEST_LABEL)
      .replace(/(?<=\w)<.*>(?=::|\(|$)/, "<…>")
      .replace(/(?<=[\w>])\(.*/, "(…)");
    const scopes = bare.split("::");
    let text = bare;
    while (text.length > room && scopes.length > 1) {
      scopes.shift();
      text = `…${scopes.join("::")}`;
    }
    return text.length <= room ? text : `${[...text.slice(0, room)].slice(0, -1).join("")}…`;
  },

  /** @param {number} percent */
  percent(percent) {
    if (percent > 0 && percent < 0.01) return "<0.01%";
    return `${percent.toFixed(percent > 0 && percent < 1 ? 2 : 1)}%`;
  },

  /**
   * @param {number} part
   * @param {number} whole
   */
  share: (part, whole) => FlameText.percent(whole ? (100 * part) / whole : 0),
};

/** One profile: widths are times, or counts if it has no times. */
class FlameProfile {
  /** @param {StackTable} table */
  constructor(table) {
    this.table = table;
    this.countsOnly = table.countsOnly[StackSide.current];
    this.modeLabel = "Colour";
    this.modes = [["module", "by module"], ["state", "by state"]];
    this.mode = "module";
    this.totals = STACK_ACTIVITIES.map(() => 0);
    this.shown = STACK_ACTIVITIES.map(() => true);
    this.moduleColours = FlameProfile.rankModules(table);
  }

  /**
   * The palette's colours go to the modules that take the most room, idle threads aside.
   * @param {StackTable} table
   */
  static rankModules(table) {
    const nodes = new Float64Array(table.caller.length);
    const functions = new Float64Array(table.functions.length);
    table.node.forEach((node, entry) => {
      const { idle } = STACK_ACTIVITIES[table.activity[entry]];
      nodes[node] += table.weight[entry] * (idle ? 1e-6 : 1);
    });
    for (let node = nodes.length - 1; node > 0; node--) {
      nodes[table.caller[node]] += nodes[node];
      functions[table.frame[node] >> 1] += nodes[node];
    }
    /** @type {Map<string, number>} */
    const room = new Map();
    table.functions.forEach(({ module, kind }, index) => {
      if (kind !== StackKind.kernel && kind !== StackKind.marker && functions[index] > 0) {
        room.set(module, (room.get(module) ?? 0) + functions[index]);
      }
    });
    const ranked = [...room].sort((a, b) => b[1] - a[1]).slice(0, FLAME_MODULE_COLOURS);
    return new Map(ranked.map(([module], rank) => [module, `module-${rank}`]));
  }

  /** @param {number[]} entries */
  sum(entries) {
    const { weight, samples, activity } = this.table;
    const sum = { weight: 0, samples: 0, activities: STACK_ACTIVITIES.map(() => 0) };
    for (const entry of entries) {
      sum.weight += weight[entry];
      sum.samples += samples[entry];
      sum.activities[activity[entry]] += weight[entry];
    }
    return sum;
  }

  /** @param {number} weight */
  amount(weight) {
    return this.countsOnly ? Words.count(weight, "sample") : FlameText.duration(weight);
  }

  /**
   * Picks the entries to draw. Until told otherwise it leaves out idle waits, which would fill
   * the graph of most servers.
   * @param {number[]} entries of the chosen threads
   * @param {FlameState} state
   */
  choose(entries, state) {
    const totals = (this.totals = this.sum(entries).activities);
    const anyBusy = STACK_ACTIVITIES.some(({ idle }, index) => !idle && totals[index] > 0);
    this.shown = STACK_ACTIVITIES.map(({ idle }, index) =>
      state.states ? state.states.includes(String(index)) : !idle || !anyBusy,
    );
    const shown = this.totalWhere((index) => this.shown[index]);
    const stalled = this.totalWhere(
      (index) => this.shown[index] && !STACK_ACTIVITIES[index].state.startsWith("run"),
    );
    this.mode = this.modes.find(([key]) => key === state.mode)?.[0] ?? "";
    this.mode ||= stalled > FLAME_STALLED_SHARE * shown ? "state" : "module";
    return entries.filter((entry) => this.shown[this.table.activity[entry]]);
  }

  /** @param {(activity: number) => boolean} counts */
  totalWhere(counts) {
    return this.totals.reduce((sum, total, index) => sum + (counts(index) ? total : 0), 0);
  }

  scales() {
    return [0, 1];
  }

  /** @returns {FlameChip[]} */
  chips() {
    // In the tables, blocked time includes all of its kinds.
    const isPart = STACK_ACTIVITIES.some(
      ({ label, whole }, index) => whole === "blocked" && label !== whole && this.totals[index] > 0,
    );
    return STACK_ACTIVITIES.map(({ label, state }, index) => ({
      key: String(index),
      label: label === "blocked" && isPart ? "blocked, other" : label,
      amount: this.amount(this.totals[index]),
      colour: state,
      shown: this.shown[index],
    })).filter((_, index) => this.totals[index] > 0);
  }

  /**
   * The value of `states` once a chip is pressed.
   * @param {string} key
   */
  toggled(key) {
    return this.shown.flatMap((shown, index) => (shown !== (`${index}` === key) ? `${index}` : []));
  }

  /**
   * A value of `states` that shows `entries`.
   * @param {number[]} entries
   */
  revealing(entries) {
    const { activities } = this.sum(entries);
    return this.shown.flatMap((shown, index) => (shown || activities[index] ? `${index}` : []));
  }

  note() {
    const hidden = this.totalWhere((index) => !this.shown[index]);
    const share = FlameText.share(hidden, this.totalWhere(() => true));
    return hidden ? `${share} of the total is in the states that are switched off.` : "";
  }

  /**
   * @param {number[]} entries
   * @param {FlameTree} tree
   */
  summarise(entries, tree) {
    const { weight } = this.sum(entries);
    return `${FlameText.share(weight, tree.root.width)} (${this.amount(weight)})`;
  }

  /**
   * @param {FlameBox} box
   * @param {FlameTree} tree
   */
  caption(box, tree) {
    return box.parent ? FlameText.share(box.width, tree.root.width) : this.amount(box.width);
  }

  /**
   * @param {FlameBox} box
   * @param {FlameTree} tree
   * @returns {FlameFacts}
   */
  facts(box, tree) {
    const { samples, activities } = this.sum(box.entries);
    const own = tree.ownEntries(box);
    const states = STACK_ACTIVITIES.flatMap(({ label }, index) =>
      activities[index] ? `${label} ${FlameText.share(activities[index], box.width)}` : [],
    );
    return [
      ["Total", this.summarise(box.entries, tree)],
      ["Self", own.length ? this.summarise(own, tree) : ""],
      ["Samples", samples && !this.countsOnly ? Words.integer(samples) : ""],
      ["State", states.join(" · ")],
    ];
  }

  /**
   * @param {FlameBox} box
   * @param {FlamePalette} palette
   * @returns {[string, number][]} colours, and the share of the box that each fills
   */
  paint(box, palette) {
    const inlined = box.parent !== null && box.frame % 2 === 1;
    if (this.mode === "state") {
      return this.sum(box.entries).activities.flatMap((weight, index) => {
        const { state } = STACK_ACTIVITIES[index];
        const colour = palette.mix("background", state, inlined ? 0.45 : 0.7);
        return weight ? [/** @type {[string, number]} */ ([colour, weight / box.width])] : [];
      });
    }
    // Neighbours in one module differ a little, and a function looks the same everywhere.
    const strength = inlined ? 0.55 : 0.85 + 0.05 * ((box.frame >> 1) % 4);
    return [[palette.mix("background", this.moduleColour(box.frame), strength), 1]];
  }

  /** @param {number} frame */
  moduleColour(frame) {
    const { module, kind } = this.table.functionOf(frame) ?? { kind: StackKind.marker };
    if (kind === StackKind.marker) return "frame-neutral";
    return kind === StackKind.kernel ? "kernel" : this.moduleColours.get(module) ?? "module-other";
  }

  /**
   * @param {FlameBox[]} boxes that are in view
   * @returns {FlameLegend}
   */
  legend(boxes) {
    if (this.mode === "state") {
      const shown = this.chips().filter((chip) => chip.shown);
      return [...new Set(shown.map((chip) => chip.colour))].map((state) => [state, state]);
    }
    const used = new Set(boxes.map((box) => this.moduleColour(box.frame)));
    /** @type {FlameLegend} */
    const all = [...this.moduleColours].map(([name, colour]) => [colour, name || "no module"]);
    all.push(["module-other", "other modules"], ["kernel", "kernel"]);
    return all.filter(([colour]) => used.has(colour));
  }
}
