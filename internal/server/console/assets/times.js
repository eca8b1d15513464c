// The server writes times in UTC. People read them in their own zone.

/** @param {number} n */
const two = (n) => String(n).padStart(2, '0');

/** @param {Date} at */
const day = (at) => `${at.getFullYear()}-${two(at.getMonth() + 1)}-${two(at.getDate())}`;

/**
 * Rewrites the times under root, leaving out today's date.
 * @param {ParentNode} root
 */
export function localiseTimes(root) {
  const today = day(new Date());
  for (const time of root.querySelectorAll('time')) {
    const at = new Date(time.dateTime);
    const clock = [at.getHours(), at.getMinutes(), at.getSeconds()].map(two).join(':');
    time.title = at.toString();
    time.textContent = day(at) === today ? clock : `${day(at)} ${clock}`;
  }
}
