// The config editor: a painted textarea with keys, a draft and a syntax check.

import { Code } from './code.js';
import { keepDraft } from './draft.js';
import { handleKeys } from './keys.js';
import { ask, find } from './server.js';

/** @typedef {{language: string, line: number, column: number, message: string}} Verdict The line is 0 without a mistake. */

/** A longer text is checked only in the review. */
const longestChecked = 1 << 20;

export function startEditor() {
  const form = document.getElementById('editor');
  if (!(form instanceof HTMLFormElement)) return;
  keepDraft(form);
  const code = new Code(find(form, '.code', HTMLElement));
  const review = () => form.requestSubmit(find(form, '#review', HTMLButtonElement));
  handleKeys(code.area, () => code.box.dataset.language ?? '');
  checkWhileTyping(form, code);
  const dialog = find(form, 'dialog', HTMLDialogElement);
  if (dialog.open) {
    dialog.close(); // The form was posted before the script had loaded.
    dialog.showModal();
  }

  form.addEventListener('keydown', (event) => {
    if ((event.ctrlKey || event.metaKey) && (event.key === 's' || event.key === 'Enter')) {
      event.preventDefault();
      review();
    }
  });
  form.addEventListener('click', ({ target }) => {
    if (!(target instanceof HTMLElement) || target.id !== 'merge') return;
    dialog.close();
    find(form, '[name=base]', HTMLInputElement).value = target.dataset.base ?? '';
    code.area.value = find(form, '#merged', HTMLTextAreaElement).value;
    code.area.dispatchEvent(new Event('input', { bubbles: true }));
    review();
  });
}

/**
 * @param {HTMLFormElement} form
 * @param {Code} code
 */
function checkWhileTyping(form, code) {
  const status = find(form, '#syntax', HTMLButtonElement);
  let timer = 0;
  let latest = new AbortController();

  /** @param {Verdict} [verdict] */
  const show = (verdict) => {
    code.mistake = verdict?.line ? verdict : undefined;
    code.box.dataset.language = verdict?.language ?? code.box.dataset.language;
    code.paint();
    status.textContent = verdict?.message ?? '';
    status.className = `link ${verdict?.line ? 'bad' : 'good'}`;
    status.tabIndex = verdict?.line ? 0 : -1;
    status.onclick = verdict?.line ? () => code.goTo(verdict.line, verdict.column) : null;
  };
  const check = async () => {
    const { signal } = (latest = new AbortController());
    if (code.area.value.length > longestChecked || !code.area.value.trim()) return show();
    try {
      const response = await ask(form.dataset.check ?? '', { body: new FormData(form), signal });
      show(response.ok ? await response.json() : undefined);
    } catch {
      if (!signal.aborted) show(); // The review checks again, and says what went wrong.
    }
  };
  form.addEventListener('input', ({ target }) => {
    if (target instanceof Element && target.closest('dialog')) return;
    latest.abort();
    clearTimeout(timer);
    timer = setTimeout(check, 400);
  });
  void check();
}
