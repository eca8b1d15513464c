// Keeps the editor's fields across a reload or a visit to the login page.
// Configs hold secrets, so a draft lasts only as long as its tab, or until logout,
// and comes back only for the user who typed it.

import { find } from './server.js';

const prefix = `rollcall draft ${JSON.stringify(document.body.dataset.user)} `;
const names = ['content', 'base', 'opened', 'dataId', 'ns', 'group', 'type', 'description', 'app', 'tags', 'secret', 'wasSecret'];

export function forgetDrafts() {
  for (const key of Object.keys(sessionStorage)) {
    if (key.startsWith(prefix)) sessionStorage.removeItem(key);
  }
}

/**
 * @param {Element} field
 * @returns {field is HTMLInputElement & {type: 'checkbox'}}
 */
const isBox = (field) => field instanceof HTMLInputElement && field.type === 'checkbox';

/** @param {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} field */
function initialValue(field) {
  if (isBox(field)) return String(field.defaultChecked);
  if (field instanceof HTMLSelectElement) return ([...field.options].find((option) => option.defaultSelected) ?? field.options[0])?.value ?? '';
  return field instanceof HTMLInputElement ? field.defaultValue.replace(/[\r\n]/g, '') : field.defaultValue;
}

/**
 * Restores a form's draft, if there is one, and saves it from then on.
 * @param {HTMLFormElement} form
 */
export function keepDraft(form) {
  const key = prefix + form.action;
  const fields = [...form.querySelectorAll('input'), ...form.querySelectorAll('select'), ...form.querySelectorAll('textarea')]
    .filter((field) => names.includes(field.name));
  const values = () => JSON.stringify(Object.fromEntries(fields.map((field) => [field.name, isBox(field) ? String(field.checked) : field.value])));
  // The user may have typed before the script came, or even have posted the form. That is newer than any draft.
  const opened = 'posted' in form.dataset ? '' : JSON.stringify(Object.fromEntries(fields.map((field) => [field.name, initialValue(field)])));
  let settled = false;

  /** @type {Record<string, string> | null} */
  const draft = JSON.parse(sessionStorage.getItem(key) ?? 'null');
  if (draft && values() === opened) {
    for (const field of fields) {
      if (!isBox(field)) field.value = draft[field.name] ?? field.value;
      else if (field.name in draft) field.checked = draft[field.name] === 'true';
    }
    find(form, '#draft', HTMLElement).hidden = false;
  }

  const save = () => {
    sessionStorage.removeItem(key);
    try {
      if (!settled && values() !== opened) sessionStorage.setItem(key, values());
    } catch {
      // The text is larger than the browser will store. Leaving the page still warns.
    }
  };
  const drop = () => {
    settled = true;
    save();
  };
  let timer = 0;
  form.addEventListener('input', () => {
    settled = false;
    clearTimeout(timer);
    timer = setTimeout(save, 300);
  });
  form.addEventListener('done', drop);
  document.querySelector('[data-forgets]')?.addEventListener('done', drop);
  find(form, '#cancel', HTMLElement).addEventListener('click', drop);
  find(form, '#discard', HTMLElement).addEventListener('click', () => {
    drop();
    location.reload();
  });
  // A reload could be allowed, but it cannot be told from closing the tab.
  addEventListener('beforeunload', (event) => {
    save();
    if (!settled && values() !== opened) event.preventDefault();
  });
}
