// Paints line numbers and colours under a textarea, which does all the editing.
// Only the lines in view are painted.

import { highlight } from './highlight.js';
import { find } from './server.js';

// These are the textarea's measures in code.css.
const lineHeight = 20;
const paddingTop = 10;
const paddingLeft = 12;

export class Code {
  /** @type {string[]} */
  lines = [];
  /** @type {{line: number, message: string} | undefined} */
  mistake;

  /** @param {HTMLElement} box */
  constructor(box) {
    this.box = box;
    this.area = find(box, 'textarea', HTMLTextAreaElement);
    this.layer = Object.assign(document.createElement('div'), { className: 'paint', ariaHidden: 'true' });
    box.prepend(this.layer);
    this.area.addEventListener('input', () => this.read());
    this.area.addEventListener('scroll', () => this.paint());
    new ResizeObserver(() => this.paint()).observe(box);
    this.read();
  }

  read() {
    this.lines = this.area.value.split('\n');
    this.box.style.setProperty('--lines', String(this.lines.length));
    this.box.style.setProperty('--gutter', `${Math.max(3, String(this.lines.length).length) * 8 + 22}px`);
    this.paint();
  }

  paint() {
    const { scrollTop, scrollLeft, clientHeight } = this.area;
    const first = Math.max(0, Math.floor(scrollTop / lineHeight) - 1);
    const inView = this.lines.slice(first, first + Math.ceil(clientHeight / lineHeight) + 3);
    this.layer.style.setProperty('--top', `${paddingTop + first * lineHeight - scrollTop}px`);
    this.layer.style.setProperty('--left', `${paddingLeft - scrollLeft}px`);
    this.layer.replaceChildren(...inView.map((line, i) => this.row(line, first + i + 1)));
  }

  /**
   * @param {string} line
   * @param {number} number
   */
  row(line, number) {
    const row = document.createElement('div');
    const text = row.appendChild(document.createElement('code')).appendChild(document.createElement('span'));
    row.dataset.line = String(number);
    text.append(...highlight(line, this.box.dataset.language ?? ''));
    if (this.mistake?.line === number) {
      row.className = 'wrong';
      text.dataset.mistake = this.mistake.message;
    }
    return row;
  }

  /**
   * Puts the caret at a place, counting from 1.
   * @param {number} line
   * @param {number} column
   */
  goTo(line, column) {
    const at = this.lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, Math.max(0, column - 1));
    this.area.focus();
    this.area.setSelectionRange(at, at);
    this.area.scrollTop = line * lineHeight - this.area.clientHeight / 2;
  }
}

/** Paints each read-only text that is not painted yet. */
export function paintCode() {
  for (const box of document.querySelectorAll('.code:has([readonly]):not(:has(.paint))')) {
    if (box instanceof HTMLElement) new Code(box);
  }
}
