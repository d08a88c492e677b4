// Laying out and painting pieces is most of a keystroke's cost, and most of them are scrolled out of sight.
// So those below a card's fold wait until typing pauses or someone reaches for them.

// As tokens.css has them, in pixels.
const LINE_HEIGHT = 24.5, CHAR_WIDTH = 8.4, BOX_HEIGHT = 300;
const PAUSE_MS = 1500;

export class Fold {
  #room;
  #nodes = [];
  #timer;
  // Kept from events, because asking the box would force a layout.
  #columns = 200;
  #scrolled = 0;

  constructor(box) {
    this.#room = box.lastElementChild;
    new ResizeObserver(([{ contentRect }]) => (this.#columns = contentRect.width / CHAR_WIDTH || 200)).observe(box);
    box.onpointerenter = box.onfocus = () => this.open();
    box.onscroll = () => {
      this.#scrolled = box.scrollTop;
      this.open();
    };
  }

  /** Hides the nodes that are likely out of sight, and keeps their room. */
  close(nodes) {
    const lastLine = (this.#scrolled + BOX_HEIGHT) / LINE_HEIGHT + 1;
    let line = 0;
    for (const node of nodes) {
      const text = node.textContent;
      node.classList.toggle("folded", line > lastLine);
      line = text.includes("\n") ? Math.floor(line) + 1 : line + text.length / this.#columns;
    }
    this.#nodes = line > lastLine ? nodes : [];
    this.#room.style.height = `${Math.round(Math.max(line - lastLine, 0)) * LINE_HEIGHT}px`;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.open(), PAUSE_MS);
  }

  open() {
    for (const node of this.#nodes) node.classList.remove("folded");
    this.#nodes = [];
    this.#room.style.height = 0;
  }
}
