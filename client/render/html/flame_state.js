// @ts-check

/**
 * What the user has chosen. It is kept in the URL's fragment, so a link or a reload restores it.
 * @typedef {object} FlameState
 * @property {string} thread the key of a FlameThreadChoice; "" for all
 * @property {string[] | null} states the keys of the chips that are on; null: the subject chooses
 * @property {string} mode of colour or width; "": the subject chooses
 * @property {boolean} inverted
 * @property {string} query
 * @property {number[]} zoom a path of frames
 */

const FlameFragment = {
  /** @returns {FlameState} */
  read() {
    const fields = new URLSearchParams(location.hash.slice(1));
    const list = (/** @type {string} */ name) => fields.get(name)?.split(".").filter(Boolean);
    return {
      thread: fields.get("thread") ?? "",
      states: list("states") ?? null,
      mode: fields.get("mode") ?? "",
      inverted: fields.has("inverted"),
      query: fields.get("search") ?? "",
      zoom: list("zoom")?.map(Number) ?? [],
    };
  },

  /** @param {FlameState} state */
  write(state) {
    const fields = new URLSearchParams();
    if (state.thread) fields.set("thread", state.thread);
    if (state.states) fields.set("states", state.states.join("."));
    if (state.mode) fields.set("mode", state.mode);
    if (state.inverted) fields.set("inverted", "1");
    if (state.query) fields.set("search", state.query);
    if (state.zoom.length) fields.set("zoom", state.zoom.join("."));
    try {
      history.replaceState(null, "", `#${fields}`);
    } catch {
      // A sandboxed preview has no address to change, and Safari limits how often one may.
    }
  },
};
