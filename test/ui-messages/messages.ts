// Random lists of UI messages as apps store them, with all that a round trip could lose.
import fc from 'fast-check';

export const text = fc.oneof(
  fc.string({ maxLength: 8 }),
  fc.string({ unit: 'grapheme', maxLength: 4 }),
  fc.constantFrom('\r\n', '\u0000', '\ud83d', '"\\', '\ufeff'),
);

/** Values and objects of JSON, whose keys are among `keys`. */
export function jsonWith(...keys) {
  const objectOf = (value) =>
    fc.dictionary(fc.constantFrom(...keys), value, { maxKeys: 3, noNullPrototype: true });
  const { json } = fc.letrec((tie) => ({
    json: fc.oneof(
      { maxDepth: 3 },
      fc.oneof(text, fc.constantFrom(null, true, false, 0, -12, 3.25, 1e-7)),
      fc.array(tie('json'), { maxLength: 3 }),
      objectOf(tie('json')),
    ),
  }));
  return { json, object: objectOf(json) };
}

const { json, object } = jsonWith('a', 'b', 'id', 'type', 'ключ', '7', '__proto__');
const is = fc.constantFrom;
const unknownKeys = ['createdAt', 'keys', 'part', 'name', 'constructor', '__proto__', '3'];
const unknownFields = fc.dictionary(is(...unknownKeys), json, { maxKeys: 2 });

/** Has all of `required`, some of `optional` and some unknown fields, in any order. */
function shaped(required, optional = {}) {
  const known = fc.record({ ...required, ...optional }, { requiredKeys: Object.keys(required) });
  return fc.tuple(known, unknownFields).chain(([own, more]) => {
    const entries = [...Object.entries(own), ...Object.entries(more)];
    const shuffled = fc.shuffledSubarray(entries, { minLength: entries.length });
    return fc.oneof(fc.constant(Object.entries(own)), shuffled).map(Object.fromEntries);
  });
}

const provided = { providerMetadata: fc.record({ acme: object }) };
const orNull = fc.option(text);
const url = is('https://example.com/a.png', 'data:image/png;base64,AAEC', 'data:,');
const approval = (more) => shaped({ id: text, ...more }, { signature: text });
const STATES = [
  [{ state: is('input-streaming') }, { input: json, rawInput: is('{"a":[1', '', 'x') }],
  [{ state: is('input-available'), input: json }],
  [{ state: is('approval-requested'), input: json, approval: approval({}) }],
  [{ state: is('approval-responded'), input: json, approval: approval({ approved: is(true) }) }],
  [
    { state: is('output-available'), input: json },
    { output: json, preliminary: fc.boolean() },
  ],
  [
    { state: is('output-error'), errorText: text },
    { input: json, rawInput: json },
  ],
  [{ state: is('output-denied'), input: json, approval: approval({ approved: is(false) }) }],
  [{ state: is('a-later-state') }, { output: json, errorText: orNull }],
];
const calls = [
  { type: is('tool-look-up', 'tool-') },
  { type: is('dynamic-tool'), toolName: text },
].flatMap((kind) =>
  STATES.map(([required, optional]) =>
    shaped(
      { ...kind, toolCallId: is('call', ''), ...required },
      { title: orNull, providerExecuted: fc.boolean(), callProviderMetadata: object, ...optional },
    ),
  ),
);

const part = fc.oneof(
  shaped(
    { type: is('text', 'reasoning'), text },
    { state: is('streaming', 'done'), id: text, ...provided },
  ),
  shaped(
    { type: is('file', 'reasoning-file'), mediaType: is('image/png', ''), url },
    { filename: orNull, ...provided },
  ),
  shaped({ type: is('source-url'), sourceId: text, url }, { title: orNull, ...provided }),
  shaped(
    { type: is('source-document'), sourceId: text, mediaType: text, title: text },
    { filename: text },
  ),
  shaped({ type: is('data-weather', 'data-', 'data-plan') }, { id: orNull, data: json }),
  shaped({ type: is('step-start') }, { lateToolCallIds: is(['call']) }),
  is({ type: 'step-start' }),
  shaped({ type: is('custom', 'steering-message', 'notice', 'tool', 'a-later-part') }, { text }),
  fc.oneof(...calls),
);

export const messageLists = fc
  .array(
    shaped(
      {
        id: fc.oneof(is('', 'same'), text),
        role: is('user', 'assistant', 'assistant', 'system'),
        parts: fc.array(part, { maxLength: 5 }),
      },
      { metadata: json },
    ),
    { maxLength: 6 },
  )
  .map((messages) => JSON.parse(JSON.stringify(messages)));
