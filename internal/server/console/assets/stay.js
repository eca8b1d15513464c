// Shows what a form with data-stays has saved, without a reload that would empty the page's other forms.

import { morph } from './morph.js';
import { find, markup } from './server.js';
import { localiseTimes } from './times.js';

/**
 * The other forms keep what was typed, and the version that they were opened with.
 * @param {HTMLFormElement} saved
 */
export async function stay(saved) {
  const fresh = find(await markup(await fetch(location.href)), 'main', HTMLElement);
  const action = saved.getAttribute('action');
  const successor = () => [...document.forms].find((form) => form.getAttribute('action') === action);
  localiseTimes(fresh);
  saved.remove();
  document.getElementById('flash')?.remove();
  morph(find(document, 'main', HTMLElement), fresh);
  successor()?.querySelector('button')?.focus();
  const flash = document.getElementById('flash');
  setTimeout(() => flash?.remove(), 8000);
}

/**
 * Reports whether text was typed, or a choice made, in a form beside this one.
 * @param {HTMLFormElement} saved
 */
export function othersAreEdited(saved) {
  return [...document.querySelectorAll('main form :is(input, textarea, select)')].some((field) => {
    if (saved.contains(field)) return false;
    if (field instanceof HTMLSelectElement) return field.selectedIndex !== Math.max(0, [...field.options].findIndex((option) => option.defaultSelected));
    return (field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement) && field.value !== field.defaultValue;
  });
}
