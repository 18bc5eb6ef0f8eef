// The bytes of messages: Coterie's own on the wire, and other programs'.

import { EventEmitter } from 'node:events';
import fc from 'fast-check';
import { Packr } from 'msgpackr';
import { expect, test } from 'vitest';
import { refusal } from '../../src/rabbitmq/errors.ts';
import { ExactHeaders } from '../../src/rabbitmq/exact-headers.ts';
import { payloadOf, toCopy, toMessage } from '../../src/rabbitmq/message.ts';
import { anyValue, exactly, plainValue } from '../support/values.ts';

const MESSAGEPACK = 'application/vnd.msgpack';
const read = (content, contentType, more = {}) => payloadOf({ content, properties: { contentType, ...more } });
const json = (text) => read(Buffer.from(text), 'application/json');
const packed = (hex) => read(Buffer.from(hex.replaceAll(' ', ''), 'hex'), MESSAGEPACK);

function faultOf(work) {
  try {
    return `It was read as ${exactly(work())}`;
  } catch (error) {
    return String(error);
  }
}

test('any payload comes back exactly', () => {
  const property = fc.property(anyValue, (value) => {
    expect(exactly(payloadOf(toMessage('id', value, {})))).toBe(exactly(value));
  });
  fc.assert(property, { seed: 3, numRuns: 1000 });
});

test('plain data is written as standard MessagePack, with no extension but the timestamp', () => {
  const { content } = toMessage('id', { a: [100, 2 ** 40, 5n], b: new Date(1000) }, {});
  expect(content.toString('hex')).toBe('82a1619364cf0000010000000000d30000000000000005a162d6ff00000001');
  const property = fc.property(plainValue, (value) => {
    expect(exactly(read(toMessage('id', value, {}).content, MESSAGEPACK))).toBe(exactly(value));
  });
  fc.assert(property, { seed: 4, numRuns: 500 });
});

test("another program's MessagePack is read exactly, with objects for its maps", () => {
  expect(packed('82 a161 d3 0000000000000005 a162 cf 0020000000000001')).toStrictEqual({ a: 5, b: 9007199254740993n });
  expect(packed('81 01 ca 3f000000')).toStrictEqual(new Map([[1, 0.5]]));
  expect(packed('93 d0 80 d1 8000 d2 80000000')).toEqual([-128, -32768, -(2 ** 31)]);
  expect(Object.keys(packed('81 a9 5f5f70726f746f5f5f 01'))).toEqual(['__proto__']);
  const large = [Array(70_000).fill(1), 'a'.repeat(70_000), Buffer.alloc(300), { ...Array(20).fill(1) }];
  expect(read(new Packr({ useRecords: false }).pack(large), MESSAGEPACK)).toEqual(large);
});

test.each([
  ['81 a161 91 a1ff', 'payload.a[0] is a string that is not UTF-8'],
  ['82 a161 01 a161 02', 'payload.a is given twice'],
  ['81 a161 d7ff 00000004 00000001', 'payload.a is a time that a Date cannot hold'],
  ['91 d4 05 00', 'payload[0] is of the unknown extension type 5'],
  ['dd ffffffff 01', 'payload[1] is cut short'],
  ['01 02', 'payload is followed by more bytes'],
])('the MessagePack %s is refused', (hex, words) => {
  expect(faultOf(() => packed(hex))).toContain(words);
});

test('a message is of format 1 only if it looks as 0.1.0 wrote them, and a copy is read as its original', () => {
  const content = Buffer.from('81a16101', 'hex');
  const old = { messageId: 'a', deliveryMode: 2, headers: { 'x-death': [] }, timestamp: 5 };
  expect(read(content, MESSAGEPACK, old)).toEqual(new Map([['a', 1]]));
  for (const other of [{ deliveryMode: 1 }, { messageId: undefined }, { appId: 'a' }, { headers: { trace: 1 } }]) {
    expect(read(content, MESSAGEPACK, { ...old, ...other })).toEqual({ a: 1 });
  }
  expect(read(new Packr().pack({ a: 1 }), MESSAGEPACK, { ...old, appId: 'relay' })).toEqual({ a: 1 });
  const copy = toCopy({ content, properties: { contentType: MESSAGEPACK, deliveryMode: 2 } }, 'id', 'no');
  expect(payloadOf(copy)).toEqual({ a: 1 });
  expect(() => read(content, MESSAGEPACK, { headers: { 'x-coterie-format': 3 } })).toThrow('format 3');
});

test('JSON is read as it was written, with a BigInt for an integer that no number holds', () => {
  const large = fc.bigInt({ min: 2n ** 53n }).chain((value) => fc.constantFrom(value, -value));
  const value = fc.jsonValue({ stringUnit: 'binary' }).filter((one) => !/\d{16}/.test(JSON.stringify(one)));
  const decimal = fc.double({ noNaN: true, noDefaultInfinity: true }).filter((one) => one !== 0);
  const property = fc.property(value, fc.string(), large, decimal, (value, key, integer, number) => {
    const [text, name] = [JSON.stringify(value, null, 1), JSON.stringify(key)];
    const numbers = `${number.toExponential()}, ${number.toExponential(16)}`;
    const expected = [JSON.parse(text), { [key]: [0, integer] }, number, number];
    expect(exactly(json(`[${text}, {${name}: [0, ${integer}]}, ${numbers}]`))).toBe(exactly(expected));
  });
  fc.assert(property, { seed: 5, numRuns: 500 });
  expect([json('9007199254740993'), json('\ufeff[1.10, 0.0e5, 1E2]')]).toEqual([9007199254740993n, [1.1, 0, 100]]);
});

test.each([
  ['{"a":[{},{"price":0.1234567890123456789}]}', 'payload.a[1].price is 0.1234567890123456789'],
  ['[1e400]', 'payload[0] is 1e400'],
  ['[1e-400]', 'payload[0] is 1e-400'],
  ['[9007199254740993.0]', 'payload[0] is 9007199254740993.0'],
  ['{"a":{"b":1,"\\u0062":2}}', 'payload.a.b is given twice'],
])('the JSON %s is refused', (text, words) => {
  expect(faultOf(() => json(text))).toContain(words);
});

test('JSON is read in its character set, and never mended', () => {
  const bytes = Buffer.from([0x22, 0xe9, 0x80, 0x22]);
  expect(read(bytes, 'Application/JSON; Charset="ISO-8859-1"')).toBe('é\u0080');
  expect(read(bytes, 'application/json;charset=windows-1252')).toBe('é€');
  expect(read(bytes, 'application/json', { contentEncoding: 'latin1' })).toBe('é\u0080');
  expect(read(Buffer.from('\ufeff"é"', 'utf16le'), 'application/json; charset=utf-16')).toBe('é');
  expect(() => read(bytes, 'application/json')).toThrow('not valid');
  expect(() => read(bytes, 'application/json; charset=klingon')).toThrow('klingon');
  expect(read(bytes, 'text/plain')).toEqual(bytes);
});

test('a header that is no text arrives as its bytes, however its frame is cut up', () => {
  const heartbeat = '08 0000 00000000 ce';
  const properties = '02 0001 0000001b 003c 0000 0000000000000000 2000 00000009 01 6b 53 00000002 c328 ce';
  const stream = new EventEmitter();
  const exact = new ExactHeaders({ connection: { stream } });
  for (const byte of Buffer.from((heartbeat + properties + heartbeat).replaceAll(' ', ''), 'hex')) {
    stream.emit('data', Buffer.of(byte));
  }
  const headers = { k: '\ufffd(' };
  exact.restore({ properties: { headers } });
  expect(headers).toEqual({ k: Buffer.of(0xc3, 0x28) });
});

test("the broker's errors are told apart by code, whatever names they quote", () => {
  const error = (code, message) => Object.assign(new Error(message), { code });
  for (const name of ['certificates', 'ACCESS_REFUSED', 'Handshake terminated by server: 403']) {
    expect(refusal(error(404, `NOT_FOUND - home node of durable queue '${name}' is down`))).toBeUndefined();
    expect(refusal(error('ENOTFOUND', `getaddrinfo ENOTFOUND ${name}`))).toBeUndefined();
  }
  for (const code of [403, 406, 'DEPTH_ZERO_SELF_SIGNED_CERT', 'UNABLE_TO_VERIFY_LEAF_SIGNATURE']) {
    expect(refusal(error(code, "queue 'in exclusive use'"))).toMatchObject({ code: 'STORE' });
  }
});
