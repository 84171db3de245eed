/** Resolves the link to an uploaded file. */
export async function upload(file) {
  const response = await fetch('/api/files', { method: 'POST', body: file });
  if (!response.ok) throw new Error(await response.text());
  return new URL((await response.json()).path, location.origin).href;
}
