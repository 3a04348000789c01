// @ts-check
// The timeline: a lane of peaks for each thread and state, and the options that select a moment.
{
  const FIRST_LANES = 7;
  const N_TICKS = 4;

  /** @typedef {Doc.Line & {who: string, state: string, isFirst: boolean}} Lane */

  /** @param {Doc.Timeline} timeline @returns {Lane[]} */
  function listLanes({ running, threads }) {
    const lanes = threads.flatMap(({ tid, name, n_threads, states }) => {
      const who = n_threads > 1 ? `${name} (${n_threads} threads)` : `${tid || ""} ${name}`.trim();
      return states.map((line, i) => ({ ...line, who, isFirst: i === 0 }));
    });
    return running ? [{ ...running, who: "All threads", state: "running", isFirst: true }, ...lanes] : lanes;
  }

  /** In UTC, as the host's zone may not be the reader's. @param {number} seconds since 1970 */
  const spellInstant = (seconds) => `${new Date(seconds * 1e3).toISOString().slice(0, 19)}Z`;

  /** @param {Doc.Timeline} timeline @param {Lane} lane @param {number} bucket */
  function describeMoment(timeline, lane, bucket) {
    const width = timeline.bucket_ns / 1e6;
    const start = Date.parse(timeline.since) + bucket * width;
    const { day, time, part, zone } = Words.local(start);
    const peak = lane.peaks[bucket];
    // One second more, since the middle is rounded to a whole one.
    const around = `--around ${spellInstant(Math.round((start + width / 2) / 1e3))} ` +
      `--last ${Math.ceil(width / 1e3) + 1}s`;
    return {
      when: `${day} ${time}${width < 1e3 ? part : ""} ${zone}`,
      what: peak === null ? "not recorded" : `${lane.who}: ${lane.state}, peak ${peak}%`,
      options: peak === null ? "" : around,
    };
  }

  /** @param {Lane} lane */
  function drawTrack(lane) {
    const scale = Math.max(lane.peak_percent, 100);
    const bars = lane.peaks.map((peak, bucket) => {
      const bar = Page.element("i", peak === null ? { class: "pn-gap" } : {});
      if (peak) bar.style.setProperty("--height", `max(1px, ${(100 * peak) / scale}%)`);
      if (bucket === lane.spike?.bucket) bar.classList.add("pn-spike");
      return bar;
    });
    return Page.element("div", { class: "pn-track", "data-state": lane.state }, ...bars);
  }

  /** @param {Lane} lane @param {HTMLElement} track */
  function drawLane(lane, track) {
    return Page.element(
      "div", { class: lane.isFirst ? "pn-lane pn-first" : "pn-lane" },
      Page.element("span", { class: "pn-who", title: lane.who }, lane.isFirst ? lane.who : ""),
      Cells.muted(lane.state), track, Page.element("span", { class: "pn-peak" }, `${lane.peak_percent}%`),
    );
  }

  /** @param {Doc.Timeline} timeline */
  function drawAxis({ since, until }) {
    const span = Date.parse(until) - Date.parse(since);
    const ticks = Array.from({ length: N_TICKS }, (_, i) => {
      const { day, time, part } = Words.local(Date.parse(since) + (span * i) / N_TICKS);
      const label = span > 86400e3 ? `${day.slice(5)} ${time.slice(0, 5)}` : time;
      return Page.element("span", {}, span < N_TICKS * 1e3 ? label + part : label);
    });
    return Page.element(
      "div", { class: "pn-lane pn-axis" }, Page.element("h2", {}, "Timeline"),
      Page.element("div", { class: "pn-ticks" }, ...ticks), Page.element("span", { class: "pn-peak" }, "Peak"),
    );
  }

  /** @param {Lane[]} lanes */
  function describeSpike(lanes) {
    const lane = lanes.find(({ spike }) => spike);
    if (!lane?.spike) return [];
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
      this.nShown = 0;
      this.cursor = { lane: 0, bucket: lanes[0].spike?.bucket ?? 0 };
      this.tip = Page.element("div", { class: "pn-tip", role: "tooltip", hidden: "" });
      this.chosen = Page.element("p", { class: "pn-chosen", "aria-live": "polite" }, ...describeSpike(lanes));
      this.chart = Page.element("div", {
        class: "pn-lanes", tabindex: "0", role: "application",
        "aria-label": "Timeline. The arrow keys choose a moment.",
      }, ...this.rows, this.tip);
      this.tracks.forEach((track, lane) => {
        track.addEventListener("mousemove", (event) => this.point(lane, this.bucketAt(lane, event)));
        track.addEventListener("click", (event) => this.choose(lane, this.bucketAt(lane, event)));
        track.addEventListener("mouseleave", () => (this.tip.hidden = true));
      });
      this.chart.addEventListener("keydown", (event) => this.onKey(event));
    }

    /** @param {number} count */
    showLanes(count) {
      this.nShown = count;
      this.rows.forEach((row, i) => (row.hidden = i >= count));
    }

    /** @param {number} lane @param {MouseEvent} event */
    bucketAt(lane, event) {
      const box = this.tracks[lane].getBoundingClientRect();
      const count = this.lanes[lane].peaks.length;
      return Math.max(0, Math.min(count - 1, Math.floor(((event.clientX - box.left) / box.width) * count)));
    }

    /** @param {number} lane @param {number} bucket */
    point(lane, bucket) {
      const { when, what, options } = describeMoment(this.timeline, this.lanes[lane], bucket);
      const { tip, chart } = this;
      tip.replaceChildren(
        Page.element("strong", {}, when), Page.element("div", {}, what), Page.element("code", {}, options));
      tip.hidden = false;
      const bar = this.tracks[lane].children[bucket].getBoundingClientRect();
      const box = chart.getBoundingClientRect();
      tip.style.left = "0";
      const left = Math.min(bar.left - box.left - tip.offsetWidth / 2, box.width - tip.offsetWidth);
      tip.style.left = `${Math.max(left, 0)}px`;
      tip.style.top = `${bar.bottom - box.top + 6}px`;
    }

    /** Keeps a moment's options where they can be copied. @param {number} lane @param {number} bucket */
    choose(lane, bucket) {
      const { when, what, options } = describeMoment(this.timeline, this.lanes[lane], bucket);
      this.cursor = { lane, bucket };
      this.tip.hidden = true;
      this.chart.querySelector(".pn-cursor")?.classList.remove("pn-cursor");
      this.tracks[lane].children[bucket].classList.add("pn-cursor");
      this.chosen.replaceChildren(
        Page.element("strong", {}, when), ` ${what} `, options && Cells.command(options));
    }

    /** @param {KeyboardEvent} event */
    onKey(event) {
      const { lane, bucket } = this.cursor;
      const last = this.lanes[lane].peaks.length - 1;
      /** @type {Record<string, [number, number] | undefined>} */
      const moves = {
        ArrowLeft: [lane, Math.max(bucket - 1, 0)],
        ArrowRight: [lane, Math.min(bucket + 1, last)],
        ArrowUp: [Math.max(lane - 1, 0), bucket],
        ArrowDown: [lane + 1, bucket],
        Home: [lane, 0],
        End: [lane, last],
        Enter: [lane, bucket],
      };
      const to = moves[event.key];
      if (!to || event.altKey) return;
      event.preventDefault();
      this.choose(Math.min(to[0], this.nShown - 1), to[1]);
    }
  }

  /** @param {Doc.Timeline} timeline */
  function showTimeline(timeline) {
    const lanes = listLanes(timeline);
    if (!lanes.length) return;
    const view = new TimelineView(timeline, lanes);
    // A thread's lanes stay together.
    const cut = lanes.findIndex((lane, i) => i >= FIRST_LANES - 1 && lane.isFirst);
    const nFirst = cut < 0 ? lanes.length : cut;
    const more = Cells.button("", "", () => show(view.nShown === nFirst ? lanes.length : nFirst));
    /** @param {number} count */
    const show = (count) => {
      const rest = lanes.slice(count).filter((lane) => lane.isFirst).length;
      view.showLanes(count);
      more.textContent = rest ? `Show ${Words.count(rest, "more thread")}` : "Show fewer";
    };
    show(nFirst);
    Page.byId("timeline").append(
      drawAxis(timeline), view.chart,
      Page.element("div", { class: "pn-under" }, view.chosen, Cells.footnote(
        "Bars are peaks over about a second. Click one to select it. ", nFirst < lanes.length ? more : "")),
    );
  }

  Page.onReady(({ report }) => report?.timeline && showTimeline(report.timeline));
}
