// @ts-check

const FLAME_ROW_PX = 19;
const FLAME_LEAST_BOX_PX = 2;
const FLAME_LEAST_LABEL_PX = 30;
const FLAME_MODULE_COLOURS = 7; // --module-0 and on, in flame.css

/** The marks of folded stacks, by kind of function. */
const FLAME_MARKS = ["", " [k]", " [j]", ""];

/** The theme's colours, which are CSS variables of the form #rrggbb. */
class FlamePalette {
  constructor() {
    this.style = getComputedStyle(document.documentElement);
    /** @type {Map<string, string>} */
    this.values = new Map();
  }

  /** @param {string} name */
  get(name) {
    const value = this.values.get(name) ?? this.style.getPropertyValue(`--${name}`).trim();
    this.values.set(name, value);
    return value;
  }

  /**
   * @param {string} from
   * @param {string} to
   * @param {number} share of `to`
   */
  mix(from, to, share) {
    const channels = [1, 3, 5].map((at) => {
      const [a, b] = [from, to].map((name) => parseInt(this.get(name).slice(at, at + 2), 16));
      return Math.round(a + (b - a) * share);
    });
    return `rgb(${channels.join(",")})`;
  }
}

/**
 * @typedef {object} FlameScene
 * @property {FlameTree} tree
 * @property {FlameBox} zoom
 * @property {StackSearch | null} search
 *
 * @typedef {object} FlameCell a box, or a run of siblings that are each too narrow to draw
 * @property {FlameBox[]} boxes
 * @property {boolean} crowd
 * @property {number} x
 * @property {number} width
 */

/**
 * Draws a scene, callers above callees. Browsers limit the size of a canvas, so this one is only
 * as tall as the scrolling box that it sticks to, and draws the rows that are in view.
 */
class FlameCanvas {
  /** @param {FlameSubject} subject */
  constructor(subject) {
    this.subject = subject;
    this.canvas = Page.element("canvas", { "aria-hidden": "true" });
    this.sheet = Page.element("div", { class: "flame-sheet" }, this.canvas);
    this.element = Page.element("div", { id: "flame-graph" }, this.sheet);
    this.context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    this.palette = new FlamePalette();
    /** @type {FlameScene | null} */
    this.scene = null;
    /** @type {FlameCell[][]} */
    this.rows = [];
    this.width = 0;
    this.characterPx = 0;
  }

  /** @param {FlameScene} scene */
  layOut(scene) {
    this.scene = scene;
    this.width = this.sheet.clientWidth;
    this.rows = [];
    if (scene.tree.root.width > 0) {
      this.rows = [scene.tree.root, ...scene.zoom.path()].map((box) => [this.cell([box], false)]);
    }
    for (let row = this.rows.at(-1); row?.length; ) {
      row = row.flatMap((cell) => (cell.crowd ? [] : this.cellsBelow(scene.tree, cell.boxes[0])));
      if (row.length) this.rows.push(row);
    }
    this.sheet.style.height = `${this.rows.length * FLAME_ROW_PX}px`;
  }

  /**
   * @param {FlameTree} tree
   * @param {FlameBox} parent
   */
  cellsBelow(tree, parent) {
    const children = tree.children(parent);
    const narrow = children.findIndex((box) => this.span(box).width < FLAME_LEAST_BOX_PX);
    const wide = narrow < 0 ? children : children.slice(0, narrow);
    const cells = wide.map((box) => this.cell([box], false));
    return narrow < 0 ? cells : [...cells, this.cell(children.slice(narrow), true)];
  }

  /**
   * @param {FlameBox[]} boxes
   * @param {boolean} crowd
   * @returns {FlameCell}
   */
  cell(boxes, crowd) {
    const [first, last] = [this.span(boxes[0]), this.span(boxes[boxes.length - 1])];
    return { boxes, crowd, x: first.x, width: last.x + last.width - first.x };
  }

  /**
   * The zoomed box and its callers are as wide as the canvas.
   * @param {FlameBox} box
   */
  span(box) {
    const zoom = this.scene?.zoom;
    if (!zoom || box.level <= zoom.level) return { x: 0, width: this.width };
    const scale = this.width / zoom.width;
    return { x: (box.start - zoom.start) * scale, width: box.width * scale };
  }

  /** @param {MouseEvent} event */
  boxUnder(event) {
    const sheet = this.sheet.getBoundingClientRect();
    const x = event.clientX - sheet.left;
    const covers = (/** @type {{x: number, width: number}} */ span) =>
      x >= span.x && x < span.x + span.width;
    const row = this.rows[Math.floor((event.clientY - sheet.top) / FLAME_ROW_PX)];
    return row?.find(covers)?.boxes.find((box) => covers(this.span(box))) ?? null;
  }

  /**
   * Where in the window a box's lower left corner is.
   * @param {FlameBox} box
   */
  cornerOf(box) {
    const sheet = this.sheet.getBoundingClientRect();
    return { x: sheet.left + this.span(box).x, y: sheet.top + (box.level + 1) * FLAME_ROW_PX };
  }

  /**
   * Scrolls a box into view, with some of the rows below it.
   * @param {FlameBox} box
   */
  reveal(box) {
    const { element } = this;
    const top = box.level * FLAME_ROW_PX;
    const lowest = top + Math.max(FLAME_ROW_PX, element.clientHeight / 3) - element.clientHeight;
    element.scrollTop = Math.min(Math.max(element.scrollTop, lowest), top);
  }

  /** @param {FlameBox | null} outlined */
  draw(outlined) {
    if (!this.scene) return;
    const { canvas, context, element, scene } = this;
    const height = Math.min(element.clientHeight, this.rows.length * FLAME_ROW_PX);
    const ratio = devicePixelRatio;
    canvas.width = Math.round(this.width * ratio);
    canvas.height = Math.round(height * ratio);
    canvas.style.width = `${canvas.width / ratio}px`;
    canvas.style.height = `${canvas.height / ratio}px`;
    context.setTransform(ratio, 0, 0, ratio, 0, -Math.round(element.scrollTop * ratio));
    context.font = `12px ${this.palette.get("mono")}`;
    context.textBaseline = "middle";
    this.characterPx = context.measureText("0").width;

    const first = Math.floor(element.scrollTop / FLAME_ROW_PX);
    const rows = this.rows.slice(first, first + Math.ceil(height / FLAME_ROW_PX) + 1);
    for (const cell of rows.flat()) {
      if (cell.crowd) this.drawCrowd(cell, scene);
      else this.drawBox(cell, scene);
    }
    if (outlined) this.outline(outlined);
  }

  /**
   * Fills whole device pixels, so that edges are sharp.
   * @param {string} colour
   * @param {number} level
   * @param {number} x
   * @param {number} width
   */
  fill(colour, level, x, width, height = FLAME_ROW_PX - 1) {
    const snap = (/** @type {number} */ px) => Math.round(px * devicePixelRatio) / devicePixelRatio;
    const bottom = (level + 1) * FLAME_ROW_PX - 1;
    const [left, top] = [snap(x), snap(bottom - height)];
    const across = Math.max(snap(x + width) - left, 1 / devicePixelRatio);
    this.context.fillStyle = colour;
    this.context.fillRect(left, top, across, snap(bottom) - top);
  }

  /**
   * Marks where a crowd hides matches. Only the widest is enlarged to a pixel, or a few thousand
   * slivers would look like all of it.
   * @param {FlameCell} cell
   * @param {FlameScene} scene
   */
  drawCrowd({ boxes, x, width }, { tree, zoom, search }) {
    const { level, parent } = boxes[0];
    if (width >= 1) this.fill(this.palette.get("frame-crowd"), level, x, width - 1);
    if (!search || parent?.path().some((box) => search.functions[box.frame >> 1])) return;
    const widest = { x, width: 0 };
    this.context.fillStyle = this.palette.get("match");
    for (const box of boxes) {
      const matching = (tree.matchingWidth(box, search) * this.width) / zoom.width;
      if (!matching) continue;
      const left = this.span(box).x;
      this.context.fillRect(left, level * FLAME_ROW_PX, matching, FLAME_ROW_PX - 1);
      if (matching > widest.width) Object.assign(widest, { x: left, width: matching });
    }
    if (widest.width) this.fill(this.palette.get("match"), level, widest.x, widest.width);
  }

  /**
   * @param {FlameCell} cell
   * @param {FlameScene} scene
   */
  drawBox({ boxes: [box], x, width }, { tree, zoom, search }) {
    const { context, palette } = this;
    const matches = Boolean(search?.functions[box.frame >> 1]);
    if (box.paintedBy !== palette) box.paint = this.subject.paint(box, palette);
    box.paintedBy = palette;
    context.globalAlpha = !matches && (search || box.level < zoom.level) ? 0.45 : 1;
    let left = x;
    for (const [colour, share] of box.paint ?? []) {
      this.fill(matches ? palette.get("match") : colour, box.level, left, (width - 1) * share);
      left += (width - 1) * share;
    }
    const kind = tree.table.functionOf(box.frame)?.kind;
    if (kind === StackKind.kernel || kind === StackKind.jit) {
      const edge = palette.get(kind === StackKind.kernel ? "kernel-edge" : "jit-edge");
      this.fill(edge, box.level, x, width - 1, 2);
    }
    context.globalAlpha = 1;
    if (width >= FLAME_LEAST_LABEL_PX) this.label(box, tree, x, width);
  }

  /**
   * @param {FlameBox} box
   * @param {FlameTree} tree
   * @param {number} x
   * @param {number} width
   */
  label(box, tree, x, width) {
    const { context, palette } = this;
    const inlined = box.parent !== null && box.frame % 2 === 1;
    const called = box.parent ? tree.table.functionOf(box.frame) : { name: "all", kind: 0 };
    const name = called.name + FLAME_MARKS[called.kind] + (inlined ? " [i]" : "");
    const room = Math.floor((width - 7) / this.characterPx);
    const y = (box.level + 0.5) * FLAME_ROW_PX;
    const text = FlameText.shorten(name, room);
    context.font = `${inlined ? "italic " : ""}12px ${palette.get("mono")}`;
    context.fillStyle = palette.get("text");
    context.fillText(text, x + 4, y, width - 6);

    const caption = name.length + 6 < room ? this.subject.caption(box, tree) : "";
    const start = x + 4 + context.measureText(`${name}  `).width;
    if (start + caption.length * this.characterPx > x + width - 3) return;
    context.globalAlpha = 0.7;
    context.fillText(caption, start, y);
    context.globalAlpha = 1;
  }

  /** @param {FlameBox} box */
  outline(box) {
    const { x, width } = this.span(box);
    const top = box.level * FLAME_ROW_PX;
    this.context.lineWidth = 2;
    this.context.strokeStyle = this.palette.get("text");
    this.context.strokeRect(x + 1, top + 1, Math.max(width - 3, 1), FLAME_ROW_PX - 3);
  }
}
