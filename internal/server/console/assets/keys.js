// Tab indents and Enter keeps the indentation. Escape frees the next Tab to
// move the focus on, so that the editor is no trap for a keyboard.

/**
 * Replaces the selection. No other way keeps the browser's undo history.
 * @param {string} text
 */
function insert(text) {
  document.execCommand(text ? 'insertText' : 'delete', false, text);
}

/**
 * @param {HTMLTextAreaElement} area
 * @param {() => string} language
 */
export function handleKeys(area, language) {
  let escaped = false;
  area.addEventListener('keydown', (event) => {
    if (event.isComposing || event.keyCode === 229 || event.key === 'Shift') return; // 229 is an input method's key in Safari.
    const plain = !event.ctrlKey && !event.metaKey && !event.altKey;
    if (plain && event.key === 'Tab' && !escaped) {
      event.preventDefault();
      indent(area, language() !== 'yaml' && /^\t/m.test(area.value) ? '\t' : '  ', event.shiftKey);
    } else if (plain && event.key === 'Enter') {
      event.preventDefault();
      insert('\n' + (area.value.slice(lineStart(area), area.selectionStart).match(/^[ \t]*/)?.[0] ?? ''));
    }
    escaped = event.key === 'Escape';
  });
}

/** @param {HTMLTextAreaElement} area */
function lineStart(area) {
  return area.selectionStart && area.value.lastIndexOf('\n', area.selectionStart - 1) + 1;
}

/**
 * @param {HTMLTextAreaElement} area
 * @param {string} unit
 * @param {boolean} outwards
 */
function indent(area, unit, outwards) {
  const { value, selectionStart, selectionEnd } = area;
  const collapsed = selectionStart === selectionEnd;
  if (collapsed && !outwards) {
    insert(unit);
    return;
  }
  // The lines that the selection touches, but not one at whose start it ends.
  const start = lineStart(area);
  const lineEnd = value.indexOf('\n', collapsed ? selectionEnd : selectionEnd - 1);
  const before = value.slice(start, lineEnd < 0 ? value.length : lineEnd);
  const after = before.split('\n').map((line) => (outwards ? line.replace(/^(\t| {1,2})/, '') : line && unit + line)).join('\n');
  if (after === before) return;
  area.setSelectionRange(start, start + before.length);
  insert(after);
  const caret = Math.max(start, selectionStart + after.length - before.length);
  area.setSelectionRange(collapsed ? caret : start, collapsed ? caret : start + after.length);
}
