// Keeps the elements with data-live up to date. Each is fetched again as a part
// of its own page, or of the one that the attribute names, and found by its id.

import { morph } from './morph.js';
import { ask, find, markup } from './server.js';
import { localiseTimes } from './times.js';

const usualPause = 2000;
const slowPause = 10000;
const patience = 20000;
/** The statuses with which a server that works says that the page is no longer there for this user. */
const refusals = [403, 404, 409];

/** @type {Element[]} What the page showed before a right was withdrawn. */
let withdrawn = [];

/** @param {() => void} updated Is called after each update. */
export function keepLive(updated) {
  /** @type {Map<string, HTMLElement[]>} */
  const sources = new Map();
  for (const region of document.querySelectorAll('[data-live]')) {
    if (!(region instanceof HTMLElement)) continue;
    const url = region.dataset.live ?? '';
    sources.set(url, [...(sources.get(url) ?? []), region]);
  }
  for (const [url, regions] of sources) void follow(url, regions, updated);
}

/**
 * @param {string} url Is empty for the page itself, which has just been rendered.
 * @param {HTMLElement[]} regions
 * @param {() => void} updated
 */
async function follow(url, regions, updated) {
  const pause = url || regions.some((region) => 'slow' in region.dataset) ? slowPause : usualPause;
  for (let wait = url ? 0 : pause; ; ) {
    await new Promise((resolve) => setTimeout(resolve, wait));
    while (document.hidden) {
      await new Promise((resolve) => document.addEventListener('visibilitychange', resolve, { once: true }));
    }
    const began = performance.now();
    const status = await refresh(url, regions).catch(() => 0);
    find(document, '#expired', HTMLElement).hidden = status !== 401;
    find(document, '#stale', HTMLElement).hidden = status === 200 || status === 401 || refusals.includes(status);
    updated();
    // A server that is slow to answer is asked less often.
    wait = Math.max(pause, Math.min(3 * (performance.now() - began), slowPause));
  }
}

/**
 * @param {string} url
 * @param {HTMLElement[]} regions
 * @returns {Promise<number>} The status of the answer.
 */
async function refresh(url, regions) {
  const headers = { 'Console-Kept': document.querySelector('[data-keep]')?.id ?? '' };
  const response = await ask(url || location.href, { headers, signal: AbortSignal.timeout(patience) });
  if (!url && (response.ok || refusals.includes(response.status))) await showRefusal(response);
  if (response.ok) {
    const page = await markup(response);
    localiseTimes(page);
    for (const region of regions) {
      const fresh = page.querySelector(`#${region.id}`);
      if (fresh && !holdsSelection(region)) morph(region, fresh);
    }
  }
  return response.status;
}

/**
 * Says why the page is refused, or stops saying so. Without the right, its content leaves the screen.
 * @param {Response} response
 */
async function showRefusal(response) {
  const main = find(document, 'main', HTMLElement);
  const refusal = response.ok ? null : (await markup(response)).querySelector('.failure');
  const shown = main.querySelector('#refusal');
  if (refusal?.textContent !== shown?.textContent) {
    shown?.remove();
    if (refusal) main.prepend(Object.assign(refusal, { id: 'refusal' }));
  }
  if (response.status === 403) {
    withdrawn.push(...main.querySelectorAll(':scope > :not(#refusal, #quorum, .toasts)'));
    for (const part of withdrawn) part.remove();
  } else if (response.ok) {
    main.append(...withdrawn);
    withdrawn = [];
  }
}

/**
 * Text that is being selected or copied stays as it is.
 * @param {Element} region
 */
function holdsSelection(region) {
  const selection = getSelection();
  return selection !== null && !selection.isCollapsed && selection.getRangeAt(0).intersectsNode(region);
}
