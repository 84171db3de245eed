import { createHmac, randomBytes, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { cleanToken } from '../token.ts';
import { browserKeyOf, readProofs, signInCookie } from './cookies.ts';
import { Guesses } from './guesses.ts';

/** Guessing a token of this length is hopeless at any speed, so its holder never has to wait. */
const LONG_TOKEN = 32;

/** Lets in whoever has the token, or the cookie that it was exchanged for. */
export class Gate {
  readonly #token: string;
  readonly #allowOrigins: readonly string[];
  readonly #guesses = new Guesses();
  /** The keys of browsers that have proved themselves. Anyone else's cookie may be a guess at the token. */
  readonly #known = new Set<string>();
  #code: string | undefined;
  #showNextCode: ((code: string) => void) | undefined;

  constructor(token: string, allowOrigins: readonly string[] = []) {
    this.#token = cleanToken(token);
    this.#allowOrigins = allowOrigins;
  }

  /** Whether the request is signed in, or `given` is the token. A wrong guess takes a while. */
  async admits(request: IncomingMessage, given?: string): Promise<boolean> {
    // A reverse proxy may rewrite the Host header. The page's origin is then an allowed one.
    const origins = [`http://${request.headers.host}`, ...this.#allowOrigins];
    const key = browserKeyOf(request) ?? '';
    const proofs = key ? origins.flatMap((origin) => readProofs(request, origin)) : [];
    if (!given && proofs.length === 0) return false;
    const proven = proofs.some((proof) => this.#equal(proof, this.#prove(key)));
    if (proven && this.#known.has(key)) return true;
    const right = await this.#guess(request, proven || this.isToken(given));
    if (right && proven) this.#known.add(key);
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

  /** Resolves the `Set-Cookie` value, or undefined if `given` is neither the token nor the code. */
  async signIn(request: IncomingMessage, key: string, given: string): Promise<string | undefined> {
    if (this.#code && this.#equal(cleanToken(given), this.#code))
      this.#showNextCode?.(this.#renewCode());
    else if (!(await this.#guess(request, this.isToken(given)))) return undefined;
    this.#known.add(key);
    const origin = request.headers.origin ?? `http://${request.headers.host}`;
    return signInCookie(request, origin, this.#prove(key));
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

  #prove(key: string): string {
    return this.#digest(`cookie ${key}`).toString('base64url');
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
