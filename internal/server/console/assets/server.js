// Requests to the console's own server.

/**
 * Asks as the script, which gets parts of pages and no redirects, for the user who opened this page.
 * @param {string} url
 * @param {{body?: FormData, headers?: Record<string, string>, signal?: AbortSignal}} [options] A body makes it a POST.
 * @returns {Promise<Response>}
 */
export function ask(url, { body, headers, signal } = {}) {
  const own = { 'Console-Script': '1', 'Console-User': encodeURIComponent(document.body.dataset.user ?? '') };
  return fetch(url, { method: body ? 'POST' : 'GET', body, signal, headers: { ...headers, ...own } });
}

/**
 * Returns the markup of an answer, which the server has escaped.
 * @param {Response} response
 * @returns {Promise<HTMLElement>}
 */
export async function markup(response) {
  return new DOMParser().parseFromString(await response.text(), 'text/html').body;
}

/**
 * Finds an element that the page is known to have.
 * @template {Element} T
 * @param {ParentNode} root
 * @param {string} selector
 * @param {new () => T} type
 * @returns {T}
 */
export function find(root, selector, type) {
  const found = root.querySelector(selector);
  if (!(found instanceof type)) throw new Error(`the page has no ${selector}`);
  return found;
}
