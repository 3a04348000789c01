// @ts-check
"use strict";

/**
 * @typedef {object} PageData
 * @property {any} [report] the document of "profctl report --format json", with cutoffs
 * @property {any} [diff] or that of "profctl diff --format json"
 * @property {any} stacks the legend of the stack table
 */

/** What the parts of the page share. They know each other only through this. */
const Page = {
  /** @type {((data: PageData) => void)[]} */
  parts: [],

  /**
   * Has `start` called once the data is read. No string in it holds a control character.
   * @param {(data: PageData) => void} start
   */
  onReady(start) {
    Page.parts.push(start);
  },

  /** @param {string} id */
  byId(id) {
    return /** @type {HTMLElement} */ (document.getElementById(id));
  },

  /**
   * Strings among `children` become text, never markup.
   * @template {keyof HTMLElementTagNameMap} Tag
   * @param {Tag} tag
   * @param {Record<string, string>} attributes
   * @param {(Node | string)[]} children
   */
  element(tag, attributes = {}, ...children) {
    const element = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.append(...children);
    return element;
  },

  /**
   * Spells as the text reports do the characters that would hide or reorder their neighbours.
   * @param {string} text
   */
  escape(text) {
    return text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (character) => {
      const code = character.codePointAt(0) ?? 0;
      const hex = code.toString(16);
      return code < 0x80 ? `\\x${hex.padStart(2, "0")}` : `\\u{${hex}}`;
    });
  },

  /**
   * Escapes the strings of parsed JSON in place, which is several times faster than a reviver.
   * @param {any} json
   */
  escapeAll(json) {
    for (const key of Array.isArray(json) ? json.keys() : Object.keys(json)) {
      const value = json[key];
      if (typeof value === "string") json[key] = Page.escape(value);
      else if (value && typeof value === "object") Page.escapeAll(value);
    }
  },

  /**
   * Marks the function called `name` in the flame graph, and scrolls there.
   * @param {string} name
   */
  searchFunction(name) {
    document.dispatchEvent(new CustomEvent("search-function", { detail: name }));
  },

  /**
   * Limits the flame graph to a thread, and scrolls there. Without a TID, the name decides.
   * @param {{tid?: number, name?: string}} thread
   */
  selectThread(thread) {
    document.dispatchEvent(new CustomEvent("select-thread", { detail: thread }));
  },

  /** Follows the system until the button is pressed. A change is the event "theme". */
  startTheme() {
    const system = matchMedia("(prefers-color-scheme: dark)");
    const button = Page.byId("theme");
    const root = document.documentElement;
    /** @param {boolean} dark */
    const apply = (dark) => {
      root.dataset.theme = dark ? "dark" : "light";
      button.textContent = dark ? "Light theme" : "Dark theme";
      document.dispatchEvent(new Event("theme"));
    };
    system.addEventListener("change", () => apply(system.matches));
    button.addEventListener("click", () => apply(root.dataset.theme !== "dark"));
    apply(system.matches);
  },
};

document.addEventListener("DOMContentLoaded", () => {
  const data = JSON.parse(Page.byId("data").textContent ?? "");
  Page.escapeAll(data);
  Page.startTheme();
  for (const start of Page.parts) {
    try {
      start(data);
    } catch (error) {
      Page.byId("header").append(
        Page.element("p", { role: "alert" }, `A part of this page could not be drawn: ${error}`),
      );
      console.error(error);
    }
  }
});
