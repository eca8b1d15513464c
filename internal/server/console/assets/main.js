// Starts the console's script. Pages are complete without it, but for sending
// forms, staying up to date and the editor.

import { paintCode } from './code.js';
import { startEditor } from './editor.js';
import { handleForms } from './forms.js';
import { keepLive } from './live.js';
import { watchQuorum } from './quorum.js';
import { watchReviews } from './review.js';
import { localiseTimes } from './times.js';

localiseTimes(document);
handleForms();
watchReviews();
paintCode();
startEditor();
keepLive(paintCode);
void watchQuorum();
setTimeout(() => document.getElementById('flash')?.remove(), 8000);

document.addEventListener('keydown', (event) => {
  const typing = event.target instanceof Element && event.target.matches('input, textarea, select');
  const search = document.querySelector('input[type=search]');
  if (event.key === '/' && !typing && search instanceof HTMLInputElement) {
    event.preventDefault();
    search.focus();
    search.select();
  }
});
