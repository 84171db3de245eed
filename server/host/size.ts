/** What an object or an array takes in memory, though JSON can spell one in two characters. */
const CONTAINER_BYTES = 64;

const [QUOTE, BACKSLASH, BRACKET, BRACE] = [0x22, 0x5c, 0x5b, 0x7b];

/** What a JSON text counts for against a limit: about what it takes to store it, and to parse it. */
export function sizeOf(json: string): number {
  let containers = 0;
  for (let at = 0; at < json.length; at++) {
    const code = json.charCodeAt(at);
    if (code === BRACE || code === BRACKET) containers++;
    else if (code === QUOTE) at = closingQuote(json, at);
  }
  return Buffer.byteLength(json) + containers * CONTAINER_BYTES;
}

function closingQuote(json: string, opening: number): number {
  for (let at = json.indexOf('"', opening + 1); at > 0; at = json.indexOf('"', at + 1)) {
    let before = at - 1;
    while (json.charCodeAt(before) === BACKSLASH) before--;
    if ((at - before) % 2 === 1) return at;
  }
  return json.length;
}
