// Keeps the banner about the quorum true, also on a page that is not updated otherwise.

import { morph } from './morph.js';
import { ask, markup } from './server.js';

const pause = 3000;
const patience = 20000;

export async function watchQuorum() {
  const banner = document.getElementById('quorum');
  while (banner) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    if (document.hidden) continue;
    // Without an answer it stays as it is.
    const page = await ask(banner.dataset.source ?? '', { signal: AbortSignal.timeout(patience) }).then(markup).catch(() => null);
    const fresh = page?.querySelector('#quorum');
    if (fresh) morph(banner, fresh);
  }
}
