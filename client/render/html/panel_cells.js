// @ts-check
/** The small elements that the panels share. */
const Cells = {
  /** @param {(Node | string)[]} children */
  muted(...children) {
    return Page.element("span", { class: "pn-muted" }, ...children);
  },

  /** @param {(Node | string)[]} children */
  footnote(...children) {
    return Page.element("p", { class: "pn-footnote" }, ...children);
  },

  /** @param {string} state @param {string} [text] */
  state(state, text = state) {
    return Page.element("span", { class: "pn-state", "data-state": state }, text);
  },

  /** @param {string} text @param {string} title @param {() => void} act */
  button(text, title, act) {
    const button = Page.element("button", { type: "button", class: "pn-small", title }, text);
    button.addEventListener("click", act);
    return button;
  },

  /**
   * An anchor, because a button's text can neither wrap within a line nor be selected.
   * @param {string} text @param {string} kind @param {string} title @param {() => void} act
   */
  link(text, kind, title, act) {
    const link = Page.element("a", { href: "#", class: `pn-link ${kind}`, title }, text);
    link.addEventListener("click", (event) => {
      event.preventDefault();
      act();
    });
    return link;
  },

  /** @param {string} name */
  functionName(name) {
    if (name === "*ROOT*") return Page.element("span", { class: "pn-function" }, name);
    return Cells.link(name, "pn-function", "Find in the flame graph", () =>
      Page.searchFunction(name),
    );
  },

  /** @param {Doc.Named} row @param {(Node | string)[]} after */
  qualified(row, ...after) {
    const { name, module = "" } = row;
    const isRepeated = name === module || name.startsWith(`${module}+0x`);
    const remark = Words.remark(row);
    return Page.element(
      "span",
      { class: "pn-code" },
      module && !isRepeated ? Cells.muted(`${module}::`) : "",
      Cells.functionName(name),
      ...after,
      remark ? Cells.muted(` ${remark}`) : "",
    );
  },

  /**
   * A call path, leaf first. The middle of a deep one is drawn on request.
   * @template Frame
   * @param {Frame[]} frames
   * @param {(frame: Frame, position: number) => Node} draw
   */
  chain(frames, draw) {
    const [nFirst, nLast] = [8, 2];
    /** @type {(from: number, to: number) => Node[]} */
    const run = (from, to) =>
      frames
        .slice(from, to)
        .flatMap((frame, i) =>
          from + i ? [Cells.muted(" ←\u00a0"), draw(frame, from + i)] : [draw(frame, 0)],
        );
    const chain = Page.element("span", { class: "pn-code pn-chain" });
    const end = frames.length - nLast;
    if (end <= nFirst + 2) {
      chain.append(...run(0, frames.length));
      return chain;
    }
    const middle = Page.element("span", {}, Cells.muted(" ←\u00a0"));
    middle.append(
      Cells.button(`${end - nFirst} more frames`, "Show them", () => {
        middle.replaceChildren(...run(nFirst, end));
        middle.querySelector("a")?.focus();
      }),
    );
    chain.append(...run(0, nFirst), middle, ...run(end, frames.length));
    return chain;
  },

  /** @param {string[]} names */
  namedChain(names) {
    return Cells.chain(names, Cells.functionName);
  },

  /**
   * A figure over a bar of its size.
   * @param {number} percent
   * @param {number} decimals
   */
  share(percent, decimals) {
    const cell = Page.element("span", { class: "pn-share" }, percent.toFixed(decimals));
    cell.style.setProperty("--share", `${Math.min(percent, 100)}%`);
    return cell;
  },

  /**
   * Text to paste into a shell.
   * @param {string} text
   */
  command(text) {
    const code = Page.element("code", {}, text);
    const copy = Cells.button("Copy", "Copy to the clipboard", async () => {
      getSelection()?.selectAllChildren(code);
      try {
        await navigator.clipboard.writeText(text);
        copy.textContent = "Copied";
      } catch {
        copy.textContent = "Selected";
      }
    });
    return Page.element("span", { class: "pn-command" }, code, " ", copy);
  },

  /**
   * Tabs over a panel whose content is drawn when its tab is chosen.
   * @template {string} Key
   * @param {string} id
   * @param {{key: Key, title: string, draw: () => Node[]}[]} tabs
   */
  tabs(id, tabs) {
    const panel = Page.element("div", { role: "tabpanel", id });
    const buttons = tabs.map(({ key, title }) =>
      Page.element(
        "button",
        { type: "button", role: "tab", id: `${id}-${key}`, "aria-controls": id },
        title,
      ),
    );
    let current = 0;
    /** @param {number} position */
    const show = (position) => {
      current = position;
      buttons.forEach((button, i) => {
        button.setAttribute("aria-selected", String(i === position));
        button.tabIndex = i === position ? 0 : -1;
      });
      panel.setAttribute("aria-labelledby", buttons[position].id);
      panel.replaceChildren(...tabs[position].draw());
    };
    const list = Page.element("div", { role: "tablist", class: "pn-tabs" }, ...buttons);
    buttons.forEach((button, i) => button.addEventListener("click", () => show(i)));
    list.addEventListener("keydown", (event) => {
      const moves = { ArrowLeft: current - 1, ArrowRight: current + 1, Home: 0, End: -1 };
      const to = new Map(Object.entries(moves)).get(event.key);
      if (to === undefined || event.altKey) return;
      event.preventDefault();
      show((to + tabs.length) % tabs.length);
      buttons[current].focus();
    });
    return {
      element: Page.element("div", {}, list, panel),
      /**
       * Without a key, draws the chosen tab again.
       * @param {Key} [key]
       */
      show: (key) => show(key ? tabs.findIndex((tab) => tab.key === key) : current),
    };
  },
};
