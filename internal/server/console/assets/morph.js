// Changes a part of the page into a newer rendering of it while keeping its
// nodes, and with them focus, scroll position and what was typed or ticked.

/**
 * A node becomes only a node with the same key. A link or a button is keyed by
 * where it leads, so that focus never comes to rest on another action.
 * @param {Node} node
 */
function keyOf(node) {
  if (!(node instanceof Element)) return node.nodeName;
  const names = ['id', 'data-key', 'href', 'action', 'name'];
  return [node.nodeName, ...names.map((name) => node.getAttribute(name))].join('\n');
}

/**
 * Gives parent the children of fresh.
 * @param {Element} parent
 * @param {Element} fresh
 */
export function morph(parent, fresh) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of [...parent.childNodes].reverse()) {
    const alike = spare.get(keyOf(node)) ?? [];
    alike.push(node);
    spare.set(keyOf(node), alike);
  }
  const wanted = [...fresh.childNodes].map((node) => {
    const old = spare.get(keyOf(node))?.pop();
    if (old) update(old, node);
    return old ?? node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  arrange(parent, wanted);
}

/**
 * Moving a node takes its focus, so the others move around the one that has it.
 * @param {Element} parent
 * @param {ChildNode[]} wanted
 */
function arrange(parent, wanted) {
  const pivot = wanted.findIndex((node) => node.contains(document.activeElement));
  /** @type {ChildNode | null} */
  let next = null;
  for (let i = wanted.length - 1; i >= 0; i--) {
    const node = wanted[i];
    if (i !== pivot && (node.parentNode !== parent || node.nextSibling !== next)) parent.insertBefore(node, next);
    next = node;
  }
}

/**
 * @param {ChildNode} old
 * @param {ChildNode} fresh
 */
function update(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.matches('[data-keep], input, textarea, select, details[open]')) return;
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name) && name !== 'aria-busy') old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  morph(old, fresh);
}
