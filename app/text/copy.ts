/** What the browser would copy wrongly: a formula is in the page twice, and long text is cut up. */
const REDRAWN = '.tex, .piece + .piece, .continues';

/** Copies the selection with its text in one piece, and each formula as it was written. */
export function copyAsWritten(event: ClipboardEvent): void {
  const selection = getSelection();
  if (!selection?.rangeCount || selection.isCollapsed) return;
  const range = selection.getRangeAt(0).cloneRange();
  const { commonAncestorContainer: node } = range;
  const around = node instanceof Element ? node : node.parentElement!;
  const formula = around.closest('.tex');
  if (formula) range.selectNode(formula);

  const copy = document.createElement('div');
  copy.append(range.cloneContents());
  if (!copy.querySelector(REDRAWN)) return;
  for (const control of copy.querySelectorAll('.meta, .code-head')) control.remove();
  for (const tex of copy.querySelectorAll<HTMLElement>('.tex')) tex.textContent = tex.dataset.raw!;
  for (const piece of copy.querySelectorAll('.piece')) piece.replaceWith(...piece.childNodes);
  const paragraphs = [...copy.querySelectorAll('p')];
  for (const [index, paragraph] of paragraphs.entries()) {
    const before = paragraphs[index - 1];
    if (!before?.matches('.continues')) continue;
    paragraph.prepend(...before.childNodes);
    before.remove();
  }

  // Only what is laid out has an `innerText` with its line breaks.
  Object.assign(copy.style, { position: 'fixed', whiteSpace: getComputedStyle(around).whiteSpace });
  document.body.append(copy);
  event.clipboardData?.setData('text/plain', copy.innerText);
  event.clipboardData?.setData('text/html', copy.innerHTML);
  copy.remove();
  event.preventDefault();
}
