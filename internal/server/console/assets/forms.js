// Sends forms without leaving the page, so that no error and no expired login
// costs what was typed. The server answers 204 with the page to go on to, 200
// with a review to show, or an error.

import { forgetDrafts } from './draft.js';
import { ask, find, markup } from './server.js';
import { othersAreEdited, stay } from './stay.js';
import { localiseTimes } from './times.js';

/** @type {(() => void) | undefined} What a login in the dialog continues with. */
let afterLogin;

export function handleForms() {
  document.addEventListener('submit', (event) => {
    const form = event.target;
    if (form instanceof HTMLFormElement && form.method === 'post') {
      event.preventDefault();
      void send(form, event.submitter);
    }
  });
  document.addEventListener('click', ({ target }) => {
    if (!(target instanceof Element)) return;
    if (target.matches('[data-close]')) target.closest('dialog')?.close();
    if (target.matches('[data-login]')) logInAgain();
  });
  document.addEventListener('change', onChange);
}

/** @param {Event} event */
function onChange({ target }) {
  if (!(target instanceof HTMLInputElement || target instanceof HTMLSelectElement) || !target.form) return;
  if (target instanceof HTMLInputElement && 'all' in target.dataset) {
    for (const box of target.form.querySelectorAll('input')) {
      if (box.name === 'id') box.checked = target.checked;
    }
  } else if (target.matches('.filters select, .filters [type=checkbox]')) {
    target.form.requestSubmit();
  }
}

/** @param {() => void} [then] */
function logInAgain(then) {
  afterLogin = then;
  find(document, '#relogin', HTMLDialogElement).showModal();
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} submitter
 */
async function send(form, submitter) {
  if (form.ariaBusy === 'true') return;
  form.ariaBusy = 'true';
  form.querySelector('.failure')?.remove();
  try {
    const response = await ask(form.action, { body: new FormData(form, submitter) });
    if (response.status === 204 && 'stays' in form.dataset && othersAreEdited(form)) {
      await stay(form);
    } else if (response.status === 204) {
      succeed(form, response.headers.get('Location') ?? location.href);
    } else if (response.status === 401 && !form.querySelector('[name=username]')) {
      logInAgain(() => void send(form, submitter));
    } else if (response.status === 502 || response.status === 504) {
      showFailure(form, failure(document.body.dataset.offline ?? '')); // A proxy has lost the node's answer.
    } else if (response.ok) {
      showReview(form, await markup(response));
    } else {
      showFailure(form, (await markup(response)).querySelector('.failure') ?? failure(`${response.status} ${response.statusText}`));
    }
  } catch {
    showFailure(form, failure(document.body.dataset.offline ?? ''));
  } finally {
    form.ariaBusy = 'false';
  }
}

/**
 * @param {HTMLFormElement} form
 * @param {string} next
 */
function succeed(form, next) {
  const dialog = form.closest('dialog');
  if (dialog) {
    dialog.close();
    form.reset();
    afterLogin?.();
    return;
  }
  if ('forgets' in form.dataset) forgetDrafts();
  form.dispatchEvent(new Event('done'));
  if (next === location.pathname + location.search) location.reload();
  else location.assign(next);
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement} review
 */
function showReview(form, review) {
  localiseTimes(review);
  const confirmation = review.querySelector('form.confirm');
  if (confirmation) {
    form.replaceWith(confirmation);
    find(confirmation, 'h1', HTMLElement).focus();
    return;
  }
  const dialog = find(form, 'dialog', HTMLDialogElement);
  dialog.replaceChildren(...review.childNodes);
  if (!dialog.open) dialog.showModal();
  find(dialog, 'h2', HTMLElement).focus();
}

/** @param {string} text */
function failure(text) {
  return Object.assign(document.createElement('p'), { className: 'note bad failure', role: 'alert', textContent: text });
}

/**
 * Puts an error where the user is looking: by the buttons of a review or a
 * form, and at the top of the page for a form that is only a button.
 * @param {HTMLFormElement} form
 * @param {Element} shown
 */
function showFailure(form, shown) {
  const buttons = form.querySelector('dialog[open] > footer') ?? form.querySelector(':scope > .actions');
  if (buttons) {
    buttons.before(shown);
  } else if (form.matches('.stack, .filters')) {
    form.prepend(shown);
  } else {
    document.querySelector('main > .failure')?.remove();
    find(document, 'main', HTMLElement).prepend(shown);
  }
  shown.scrollIntoView({ block: 'nearest' });
}
