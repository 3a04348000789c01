// @ts-check

/** @typedef {{weight: number, samples: number, steady: number}} FlameAmount */

/** As in daemon/summary/diff/change.c, whose test for noise FlameDiff repeats for each box. */
const FLAME_NOISE_DEVIATIONS = 3;
const FLAME_LEAST_SPREAD = 0.1;

/**
 * Two profiles in one graph. It shows one state at a time, or a loop that now runs would cancel
 * against the wait that it replaced. Widths are the mean of both, so what vanished keeps a place.
 */
class FlameDiff {
  /**
   * @param {StackTable} table
   * @param {any} diff the document
   */
  constructor(table, diff) {
    const sides = [diff.base, diff.current];
    this.table = table;
    this.shares = diff.measure === "share";
    this.uncounted = sides.some((side) => !side.quality.samples);
    /** @type {number[]} by side: the weight that is 100% */
    this.whole = sides.map((side) => side.measured_ns);
    /** @type {FlameAmount[]} by side: all of the chosen state */
    this.all = [];
    /** @type {any[]} */
    this.states = diff.states;
    this.state = "";
    this.modeLabel = "Width";
    this.modes = [["both", "mean of both"], ["current", "current"], ["base", "base"]];
    this.mode = "both";
  }

  /** @param {number[]} entries */
  sum(entries) {
    const { weight, samples, side } = this.table;
    const sums = this.whole.map(() => ({ weight: 0, samples: 0, steady: 0 }));
    for (const entry of entries) {
      const sum = sums[side[entry]];
      sum.weight += weight[entry];
      sum.samples += samples[entry];
      sum.steady += weight[entry] * Math.min(weight[entry] / this.whole[side[entry]], 1);
    }
    return sums;
  }

  /** @param {number} entry */
  stateOf(entry) {
    return STACK_ACTIVITIES[this.table.activity[entry]].whole;
  }

  /**
   * @param {number[]} entries of the chosen threads
   * @param {FlameState} state
   */
  choose(entries, state) {
    const names = this.states.map((each) => each.state);
    const inState = (/** @type {number} */ entry) => this.stateOf(entry) === this.state;
    const first = this.states.find((each) => !this.shares || (each.base_percent && each.percent));
    this.state = names.find((name) => state.states?.includes(name)) ?? first?.state ?? names[0];
    this.mode = this.modes.find(([key]) => key === state.mode)?.[0] ?? "both";
    this.all = this.sum([...this.table.node.keys()].filter(inState));
    if (this.shares) this.whole = this.all.map((amount) => amount.weight);
    return this.comparable() ? entries.filter(inState) : [];
  }

  /** There are no shares of nothing: another tool's file may know only of running. */
  comparable() {
    return this.whole.every((whole) => whole > 0);
  }

  scales() {
    return ["base", "current"].map((side, index) =>
      this.mode === side || this.mode === "both" ? 1 / this.whole[index] : 0,
    );
  }

  /** @returns {FlameChip[]} */
  chips() {
    return this.states.map(({ state, base_percent, percent }) => ({
      key: state,
      label: state,
      amount: `${FlameText.percent(base_percent)} → ${FlameText.percent(percent)}`,
      colour: state,
      shown: state === this.state,
    }));
  }

  /** @param {string} key */
  toggled(key) {
    return [key];
  }

  /** @param {number[]} entries */
  revealing(entries) {
    return entries.map((entry) => this.stateOf(entry));
  }

  note() {
    if (!this.state) return "";
    if (!this.comparable()) return "Only one of the profiles has this state.";
    if (this.shares) return `Figures are shares of each profile's ${this.state} total.`;
    return `Figures are rates: 100% is one thread ${this.state} all the time.`;
  }

  /**
   * How far sampling alone could move a figure, in points; NaN if that is unknown.
   * @param {FlameAmount[]} amounts
   * @param {number[]} percents
   */
  noise(amounts, [base, current]) {
    const grains = amounts.map((amount, side) => {
      const typical = amount.samples ? amount : this.all[side];
      return (100 * typical.weight) / this.whole[side] / Math.max(typical.samples, 1);
    });
    const [baseGrain, grain] = [grains[0] || grains[1], grains[1] || grains[0]];
    if (this.uncounted || !grain) return NaN;
    const variance = base * grain + current * baseGrain;
    const steady = 100 * (amounts[0].steady / this.whole[0] + amounts[1].steady / this.whole[1]);
    const spread = this.shares
      ? Math.max(1 - variance / (baseGrain + grain) / 100, 0)
      : Math.max(1 - steady / (base + current), FLAME_LEAST_SPREAD);
    return FLAME_NOISE_DEVIATIONS * Math.sqrt(variance * spread);
  }

  /** @param {number[]} entries */
  measure(entries) {
    const amounts = this.sum(entries);
    const [base, current] = amounts.map(({ weight }, side) => (100 * weight) / this.whole[side]);
    const noise = this.noise(amounts, [base, current]);
    const change = current - base;
    const isNoise = Math.abs(change) <= Math.max(noise || 0, 1e-9);
    return { amounts, base, current, change, noise, isNoise };
  }

  /** @param {number} change */
  static points(change) {
    return `${change < 0 ? "−" : "+"}${Math.abs(change).toFixed(Math.abs(change) < 1 ? 2 : 1)}`;
  }

  /** @param {number[]} entries */
  summarise(entries) {
    const { base, current } = this.measure(entries);
    return `${FlameText.percent(base)} → ${FlameText.percent(current)}`;
  }

  /** @param {FlameBox} box */
  caption(box) {
    const { base, current, change, isNoise } = this.measure(box.entries);
    if (!box.parent) return this.summarise(box.entries);
    if (isNoise) return "";
    return FlameDiff.points(change) + (!base ? " new" : !current ? " gone" : "");
  }

  /**
   * @param {FlameBox} box
   * @param {FlameTree} tree
   * @returns {FlameFacts}
   */
  facts(box, tree) {
    const { amounts, change, noise, isNoise } = this.measure(box.entries);
    const own = tree.ownEntries(box);
    const muted = this.uncounted ? "unchanged" : "noise";
    const verdict = isNoise ? muted : change > 0 ? "grew" : "shrank";
    const bound = Number.isNaN(noise) ? "" : `±${noise.toFixed(2)} points`;
    const samples = amounts.map((amount) => Words.integer(amount.samples)).join(" → ");
    return [
      ["Total", this.summarise(box.entries)],
      ["Change", `${FlameDiff.points(change)} points, ${verdict}`],
      ["Noise", bound || "unknown: a profile has no sample counts"],
      ["Self", own.length ? this.summarise(own) : ""],
      ["Samples", this.uncounted ? "" : samples],
    ];
  }

  /**
   * @param {FlameBox} box
   * @param {FlamePalette} palette
   * @returns {[string, number][]}
   */
  paint(box, palette) {
    const { base, current, change, isNoise } = this.measure(box.entries);
    const strength = isNoise ? 0 : 0.25 + (0.75 * Math.abs(change)) / Math.max(base, current);
    const colour = change > 0 ? "frame-grew" : "frame-shrank";
    return [[palette.mix("frame-neutral", colour, strength), 1]];
  }

  /** @returns {FlameLegend} */
  legend() {
    return [
      ["frame-grew", "grew (strongest: new)"],
      ["frame-shrank", "shrank (strongest: gone)"],
      ["frame-neutral", this.uncounted ? "unchanged" : "within the noise"],
    ];
  }
}
