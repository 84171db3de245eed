import { createHmac, randomBytes, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { cleanToken } from '../token.ts';
import { readCookies, signInCookies, type SignInCookies } from './cookies.ts';
import { Guesses } from './guesses.ts';

/** Guessing a token of this length is hopeless at any speed, so its holder never has to wait. */
const LONG_TOKEN = 32;

/** Lets in whoever has the token, or the cookies that it was exchanged for. */
export class Gate {
  readonly #token: string;
  readonly #allowOrigins: readonly string[];
  readonly #guesses = new Guesses();
  /** Browsers that have proved themselves. Anyone else's cookie may be a guess at the token. */
  readonly #known = new Set<string>();
  #code: string | undefined;
  #showNextCode: ((code: string) => void) | undefined;

  constructor(token: string, allowOrigins: readonly string[] = []) {
    this.#token = cleanToken(token);
    this.#allowOrigins = allowOrigins;
  }

  /** Whether the request has the cookies, or `given` is the token. A wrong guess takes a while. */
  async admits(request: IncomingMessage, given?: string): Promise<boolean> {
    // A reverse proxy may rewrite the Host header. The page's origin is then an allowed one.
    const origins = [`http://${request.headers.host}`, ...this.#allowOrigins];
    const cookies = origins.flatMap((origin) => readCookies(request, origin) ?? []);
    if (!given && cookies.length === 0) return false;
    const proven = cookies.find((held) => this.#isProven(held));
    if (proven && this.#known.has(proven.browser)) return true;
    const right = await this.#guess(request, proven !== undefined || this.isToken(given));
    if (right && proven) this.#known.add(proven.browser);
    return right;
  }

  /**
   * Returns a code that signs one browser in. Each use gives `showNext` a new one. A link cannot hold
   * the token itself: Chromium's history keeps an address even after the page has replaced it.
   */
  offerCodes(showNext: (code: string) => void): string {
    this.#showNextCode = showNext;
    return this.#renewCode();
  }

  /** Resolves the `Set-Cookie` values, or undefined if `given` is neither the token nor the code. */
  async signIn(request: IncomingMessage, given: string): Promise<string[] | undefined> {
    if (this.#code && this.#equal(cleanToken(given), this.#code))
      this.#showNextCode?.(this.#renewCode());
    else if (!(await this.#guess(request, this.isToken(given)))) return undefined;
    const origin = request.headers.origin ?? `http://${request.headers.host}`;
    return signInCookies(request, origin, (browser) => {
      this.#known.add(browser);
      return this.#prove(browser);
    });
  }

  isToken(given: string | undefined): boolean {
    if (!given) return false;
    // A header cannot hold every script, so adapters send the rest percent-encoded.
    return [given, decoded(given)].some((text) => this.#equal(cleanToken(text), this.#token));
  }

  #renewCode(): string {
    return (this.#code = randomBytes(16).toString('hex'));
  }

  async #guess(request: IncomingMessage, right: boolean): Promise<boolean> {
    if (right && this.#token.length >= LONG_TOKEN) return true;
    return this.#guesses.judge(right, request.socket);
  }

  #isProven({ browser, proofs }: SignInCookies): boolean {
    const expected = this.#prove(browser);
    return proofs.some((proof) => this.#equal(proof, expected));
  }

  #prove(browser: string): string {
    return this.#digest(`cookie ${browser}`).toString('base64url');
  }

  /** Digests have one length, which a comparison in constant time needs. */
  #equal(a: string, b: string): boolean {
    return timingSafeEqual(this.#digest(a), this.#digest(b));
  }

  #digest(text: string): Buffer {
    return createHmac('sha256', this.#token).update(text).digest();
  }
}

function decoded(text: string): string {
  try {
    return decodeURI(text);
  } catch {
    // A percent sign that begins no escape: the text was not encoded.
    return text;
  }
}
