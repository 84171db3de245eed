import Anser from 'anser';
import type { ReactNode } from 'react';

const HUES = ['red', 'yellow', 'green', 'cyan', 'blue', 'magenta'];

/** Colours become the theme's nearest, since a terminal's own are made for one background. */
export function colour(text: string): ReactNode {
  return Anser.ansiToJson(text, { remove_empty: true }).map((run, index) => {
    const [ink, ground] = [hueOf(run.fg), hueOf(run.bg)];
    const names = [ground ?? ink, ground && 'filled', ...run.decorations].filter(Boolean);
    if (names.length === 0) return run.content;
    return (
      <span key={index} className={names.map((name) => `ansi-${name}`).join(' ')}>
        {run.content}
      </span>
    );
  });
}

/** Black, white and greys have none. */
function hueOf(rgb: string | null): string | undefined {
  const [red = 0, green = 0, blue = 0] = rgb?.split(',').map(Number) ?? [];
  if (Math.max(red, green, blue) - Math.min(red, green, blue) < 40) return undefined;
  const angle = Math.atan2(Math.sqrt(3) * (green - blue), 2 * red - green - blue);
  return HUES.at(Math.round(angle / (Math.PI / 3)));
}
