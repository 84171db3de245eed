import { renderToStaticMarkup } from 'react-dom/server';
import { Blocks } from '../../app/text/markdown/Nodes.tsx';
import { readOn } from '../../app/text/markdown/reading.ts';

// Asked for by the allowance of work for each frame. Nothing here waits for one.
globalThis.requestAnimationFrame ??= () => 0;

export function readAll(text, earlier?) {
  let reading = readOn(text, earlier);
  while (!reading.done) reading = readOn(text, reading);
  return reading;
}

/** The HTML that the app draws for a reply, without what is there for looks and for controls. */
export function markupOf(text) {
  return renderToStaticMarkup(<Blocks nodes={readAll(text).blocks} />)
    .replace(/<div class="code-head"><span>(.*?)<\/span>.*?<\/div>/g, '')
    .replace(/<span class="piece"[^>]*>([^<]*)<\/span>/g, '$1')
    .replace(/<\/?div[^>]*>/g, '')
    .replace(/ (class|dir|tabindex|aria-[a-z]+|target|rel|title)="[^"]*"/g, '')
    .replaceAll('&#x27;', "'")
    .replaceAll('/>', '>');
}
