// @ts-check
// The timeline: a lane of peaks for each thread and state, and the options that select a moment.
{
  const FIRST_LANES = 6;
  const NOTABLE_PEAK = 5;
  const MAX_TICKS = 7;
  /** Seconds between ticks. */
  const STEPS = [
    0.01, 0.05, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 10800, 21600, 43200,
    86400,
  ];

  /** @typedef {Doc.Line & {who: string, state: string, rank: number, stalls_ms?: number[]}} Lane */

  /**
   * A full bar in each bucket that has a stall, and the gaps of `like`.
   * @param {number[] | undefined} stalls_ms @param {Lane | undefined} like
   * @returns {Lane[]}
   */
  function stallLane(stalls_ms, like) {
    if (!stalls_ms || !like) return [];
    const peaks = stalls_ms.map((ms, i) => (ms ? 100 : like.peaks[i] === null ? null : 0));
    const { who, rank } = like;
    return [{ peaks, peak_percent: 100, who, rank, state: "stalls", stalls_ms }];
  }

  /** @param {Doc.Timeline} timeline @returns {Lane[]} */
  function listLanes({ running, threads, stalls_ms: allStalls }) {
    const lanes = threads.flatMap(({ rank, tid, name, n_threads, states, stalls_ms }) => {
      const who = n_threads > 1 ? `${name} (${n_threads} threads)` : `${tid || ""} ${name}`.trim();
      const own = states.map((line) => ({ ...line, who, rank }));
      return [...own, ...stallLane(stalls_ms, own[0])];
    });
    if (!running) return lanes;
    const total = { ...running, who: "All threads", state: "running", rank: 0 };
    const isRepeat = threads.some(({ stalls_ms }) => String(stalls_ms) === String(allStalls));
    return [total, ...(isRepeat ? [] : stallLane(allStalls, total)), ...lanes];
  }

  /**
   * The lanes to start with: the first thread's, and those of others that were busy or stalled.
   * @param {Lane[]} lanes
   */
  function pickNotable(lanes) {
    const high = lanes.filter((lane) => lane.peak_percent >= NOTABLE_PEAK);
    const telling = high.filter((lane) => lane.state.startsWith("run") || lane.stalls_ms);
    const busy = new Set(telling.map((lane) => lane.rank));
    const picked = high.filter((lane) => lane.rank <= 1 || busy.has(lane.rank));
    const lastRank = picked[FIRST_LANES - 1]?.rank ?? Infinity;
    return lanes.filter(
      (lane, i) => i === 0 || (picked.includes(lane) && (lane.rank <= lastRank || lane.stalls_ms)),
    );
  }

  /**
   * In UTC, as the host's zone may not be the reader's.
   * @param {number} seconds since 1970
   */
  const spellInstant = (seconds) => `${new Date(seconds * 1e3).toISOString().slice(0, 19)}Z`;

  /** @param {Doc.Timeline} timeline @param {Lane} lane @param {number} bucket */
  function describeMoment(timeline, lane, bucket) {
    const width = timeline.bucket_ns / 1e6;
    const start = Date.parse(timeline.since) + bucket * width;
    const { day, time, part, zone } = Words.local(start);
    const peak = lane.peaks[bucket];
    // One second more, since the middle is rounded to a whole one.
    const around =
      `--around ${spellInstant(Math.round((start + width / 2) / 1e3))} ` +
      `--last ${Math.ceil(width / 1e3) + 1}s`;
    const stall = lane.stalls_ms?.[bucket];
    const stalled = stall ? `a stall of ${Words.milliseconds(stall * 1e6)}` : "no stall";
    const what = lane.stalls_ms ? stalled : `${lane.state}, peak ${peak}%`;
    return {
      when: `${day} ${time}${width < 1e3 ? part : ""} ${zone}`,
      what: peak === null ? "not recorded" : `${lane.who}: ${what}`,
      options: peak === null ? "" : around,
    };
  }

  /** @param {Lane} lane */
  function drawTrack(lane) {
    const scale = Math.max(lane.peak_percent, 100);
    const bars = lane.peaks.map((peak) => {
      const bar = Page.element("i", peak === null ? { class: "pn-gap" } : {});
      if (peak) bar.style.setProperty("--height", `max(1px, ${(100 * peak) / scale}%)`);
      return bar;
    });
    return Page.element("div", { class: "pn-track", "data-state": lane.state }, ...bars);
  }

  /** @param {Lane} lane @param {HTMLElement} track */
  function drawLane(lane, track) {
    const peak = lane.stalls_ms
      ? Words.milliseconds(Math.max(...lane.stalls_ms) * 1e6)
      : `${lane.peak_percent}%`;
    return Page.element(
      "div",
      { class: "pn-lane" },
      Page.element("span", { class: "pn-who", title: lane.who }, lane.who),
      Cells.muted(lane.state),
      track,
      Page.element("span", { class: "pn-peak" }, peak),
    );
  }

  /** @param {Doc.Timeline} timeline */
  function drawAxis({ since, until }) {
    const start = Date.parse(since);
    const span = Date.parse(until) - start;
    const step =
      STEPS.map((seconds) => seconds * 1e3).find((ms) => span / ms <= MAX_TICKS) ??
      span / MAX_TICKS;
    const zone = new Date(start).getTimezoneOffset() * 60e3;
    const ticks = [];
    // The last tenth has no room for a label.
    for (
      let at = Math.ceil((start - zone) / step) * step + zone;
      at < start + 0.9 * span;
      at += step
    ) {
      const { day, time, part } = Words.local(at);
      const label = span > 86400e3 ? `${day.slice(5)} ${time.slice(0, 5)}` : time;
      const tick = Page.element("span", {}, step < 1e3 ? label + part : label);
      tick.style.left = `${(100 * (at - start)) / span}%`;
      ticks.push(tick);
    }
    return Page.element(
      "div",
      { class: "pn-lane pn-axis" },
      Page.element("h2", {}, "Timeline"),
      Page.element("div", { class: "pn-ticks" }, ...ticks),
      Page.element("span", { class: "pn-peak" }, "Peak"),
    );
  }

  /** @param {Lane} lane */
  function describeSpike(lane) {
    if (!lane.spike) return [];
    const since = spellInstant(Math.floor(Date.parse(lane.spike.since) / 1e3));
    const until = spellInstant(Math.ceil(Date.parse(lane.spike.until) / 1e3));
    return [
      Page.element("span", { class: "pn-warning" }, "▾ Spike "),
      `${lane.who}: ${lane.state}, peak ${lane.peak_percent}% `,
      Cells.command(`--since ${since} --until ${until}`),
    ];
  }

  class TimelineView {
    /** @param {Doc.Timeline} timeline @param {Lane[]} lanes */
    constructor(timeline, lanes) {
      this.timeline = timeline;
      this.lanes = lanes;
      this.tracks = lanes.map(drawTrack);
      this.rows = lanes.map((lane, i) => drawLane(lane, this.tracks[i]));
      this.shown = lanes;
      const lane = Math.max(
        lanes.findIndex(({ spike }) => spike),
        0,
      );
      const { spike } = lanes[lane];
      this.cursor = { lane, bucket: spike?.bucket ?? 0 };
      if (spike) this.tracks[lane].children[spike.bucket].classList.add("pn-spike");
      this.tip = Page.element("div", { class: "pn-tip", role: "tooltip", hidden: "" });
      this.chosen = Page.element(
        "p",
        { class: "pn-chosen", "aria-live": "polite" },
        ...describeSpike(lanes[lane]),
      );
      this.chart = Page.element(
        "div",
        {
          class: "pn-lanes",
          tabindex: "0",
          role: "application",
          "aria-label": "Timeline. The arrow keys choose a moment.",
        },
        ...this.rows,
        this.tip,
      );
      this.tracks.forEach((track, lane) => {
        track.addEventListener("mousemove", (event) =>
          this.point(lane, this.bucketAt(lane, event)),
        );
        track.addEventListener("click", (event) => this.choose(lane, this.bucketAt(lane, event)));
        track.addEventListener("mouseleave", () => (this.tip.hidden = true));
      });
      this.chart.addEventListener("keydown", (event) => this.onKey(event));
    }

    /** @param {Lane[]} shown */
    showLanes(shown) {
      this.shown = shown;
      this.lanes.forEach((lane, i) => {
        const at = shown.indexOf(lane);
        this.rows[i].hidden = at < 0;
        this.rows[i].classList.toggle("pn-first", shown[at - 1]?.rank !== lane.rank);
      });
    }

    /** @param {number} lane @param {MouseEvent} event */
    bucketAt(lane, event) {
      const box = this.tracks[lane].getBoundingClientRect();
      const count = this.lanes[lane].peaks.length;
      return Math.max(
        0,
        Math.min(count - 1, Math.floor(((event.clientX - box.left) / box.width) * count)),
      );
    }

    /** @param {number} lane @param {number} bucket */
    point(lane, bucket) {
      const { when, what, options } = describeMoment(this.timeline, this.lanes[lane], bucket);
      const { tip, chart } = this;
      tip.replaceChildren(
        Page.element("strong", {}, when),
        Page.element("div", {}, what),
        Page.element("code", {}, options),
      );
      tip.hidden = false;
      const bar = this.tracks[lane].children[bucket].getBoundingClientRect();
      const box = chart.getBoundingClientRect();
      tip.style.left = "0";
      const left = Math.min(bar.left - box.left - tip.offsetWidth / 2, box.width - tip.offsetWidth);
      tip.style.left = `${Math.max(left, 0)}px`;
      tip.style.top = `${bar.bottom - box.top + 6}px`;
    }

    /**
     * Keeps a moment's options where they can be copied.
     * @param {number} lane
     * @param {number} bucket
     */
    choose(lane, bucket) {
      const { when, what, options } = describeMoment(this.timeline, this.lanes[lane], bucket);
      this.cursor = { lane, bucket };
      this.tip.hidden = true;
      this.chart.querySelector(".pn-cursor")?.classList.remove("pn-cursor");
      this.tracks[lane].children[bucket].classList.add("pn-cursor");
      this.chosen.replaceChildren(
        Page.element("strong", {}, when),
        ` ${what} `,
        options && Cells.command(options),
      );
    }

    /** @param {KeyboardEvent} event */
    onKey(event) {
      const { bucket } = this.cursor;
      const lane = Math.max(this.shown.indexOf(this.lanes[this.cursor.lane]), 0);
      const last = this.shown[lane].peaks.length - 1;
      /** @type {Record<string, [number, number] | undefined>} */
      const moves = {
        ArrowLeft: [lane, Math.max(bucket - 1, 0)],
        ArrowRight: [lane, Math.min(bucket + 1, last)],
        ArrowUp: [Math.max(lane - 1, 0), bucket],
        ArrowDown: [Math.min(lane + 1, this.shown.length - 1), bucket],
        Home: [lane, 0],
        End: [lane, last],
        Enter: [lane, bucket],
      };
      const to = moves[event.key];
      if (!to || event.altKey) return;
      event.preventDefault();
      this.choose(this.lanes.indexOf(this.shown[to[0]]), to[1]);
    }
  }

  /** @param {Doc.Timeline} timeline */
  function showTimeline(timeline) {
    const lanes = listLanes(timeline);
    if (!lanes.length) return;
    const view = new TimelineView(timeline, lanes);
    const notable = pickNotable(lanes);
    const more = Cells.button("", "", () => show(view.shown === notable ? lanes : notable));
    /** @param {Lane[]} shown */
    const show = (shown) => {
      view.showLanes(shown);
      more.textContent = shown === notable ? `Show all ${lanes.length} lines` : "Show fewer";
    };
    show(notable);
    Page.byId("timeline").append(
      drawAxis(timeline),
      view.chart,
      Page.element(
        "div",
        { class: "pn-under" },
        view.chosen,
        Cells.footnote(
          "Bars are peaks over about a second. Click one to select it. ",
          notable.length < lanes.length ? more : "",
        ),
      ),
    );
  }

  Page.onReady(({ report }) => report?.timeline && showTimeline(report.timeline));
}
