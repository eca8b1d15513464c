// Keeps a review from being published with choices that its plan does not show.

export function watchReviews() {
  for (const button of document.querySelectorAll('[data-needs-script]')) button.removeAttribute('disabled');
  document.addEventListener('input', ({ target }) => {
    if (target instanceof Element) target.closest('[data-replans]')?.closest('.body')?.setAttribute('data-outdated', '');
  });
  // Enter would press the form's first button, which is behind the review.
  document.addEventListener('keydown', (event) => {
    const { target } = event;
    if (event.key !== 'Enter' || event.isComposing || !(target instanceof HTMLInputElement)) return;
    const aim = target.closest('.review')?.querySelector('#aim');
    if (!(aim instanceof HTMLButtonElement) || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    target.form?.requestSubmit(aim);
  });
}
