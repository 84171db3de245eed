import { readdir } from 'node:fs/promises';

// So it runs once, at the end of the build.
export const dynamic = 'force-static';

export async function GET() {
  const names = await readdir('.next/static', { recursive: true });
  const hashed = names.filter((name) => /\b(chunks|media)\W.*\.(?!map$)\w+$/.test(name));
  return Response.json(hashed.map((name) => `/_next/static/${name}`));
}
