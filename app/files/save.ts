/** Long enough for the browser to have read the file. */
const URL_LIFE_MS = 60_000;

/** Hands a file to the browser's downloads, as bytes that it will not show as a page of the app's. */
export function saveFile(name: string, content: BlobPart): void {
  const link = document.createElement('a');
  link.download = name;
  link.href = URL.createObjectURL(new Blob([content], { type: 'application/octet-stream' }));
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), URL_LIFE_MS);
}
