// This release must read what protocol 1 first sent, and send what that can read. If a test here fails, the change
// needs a new protocol version. A new kind of frame or message is added with write-golden.ts.
import { readFileSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { decode } from '../../protocols/codec.ts';
import { Replica } from '../../protocols/registry/replica.ts';
import { converse, frameFromJson, frameToJson, GOLDEN_FILE, open, seal, Traffic, toBytes, toText } from './golden.ts';

const golden = JSON.parse(readFileSync(GOLDEN_FILE, 'utf8'));
const traffic = new Traffic();
beforeAll(() => converse(traffic).then(() => {}));

/** The path and the type of each field, however deep. */
function fieldsOf(value, path = ''): string[] {
  if (value === undefined || value === null) return [];
  if (typeof value !== 'object' || value instanceof Uint8Array) return [`${path}: ${typeof value}`];
  return Object.entries(value).flatMap(([key, inner]) =>
    fieldsOf(inner, Array.isArray(value) ? `${path}[]` : `${path}.${key}`),
  );
}

test.each(Object.entries(golden.frames))(
  'the frame %s is read and written as it was, to the byte',
  (_, { frame, packets }) => {
    expect(open(packets.map(toBytes)).map(frameToJson)).toEqual([frame]);
    expect(seal(frameFromJson(frame)).map(toText)).toEqual(packets);
  },
);

test.each(Object.keys(golden.messages).filter((kind) => kind.startsWith('membership')))(
  'the message %s is taken',
  (kind) => {
    expect(traffic.isWellFormed(decode(toBytes(golden.messages[kind])))).toBe(true);
  },
);

test('each kind that is sent has a golden one, and each message still has the fields of that', () => {
  expect(Object.keys(golden.frames)).toEqual(expect.arrayContaining([...traffic.frames.keys()]));
  expect(Object.keys(golden.messages)).toEqual(expect.arrayContaining([...traffic.messages.keys()]));
  for (const [kind, samples] of traffic.messages) {
    const sent = samples.flatMap((sample) => fieldsOf(decode(sample)));
    expect(sent, kind).toEqual(expect.arrayContaining(fieldsOf(decode(toBytes(golden.messages[kind])))));
  }
});

test('a log gives the digests and the entries that it gave', () => {
  const replica = new Replica('nobody', undefined);
  for (const { batch, digest } of golden.log.batches.map(toBytes).map(decode)) {
    replica.append(batch);
    expect(replica.digest).toBe(digest);
  }
  replica.commit(replica.end);
  expect(replica.store.list('')).toEqual(golden.log.entries);
  expect(golden.log.entries.map(({ key, value }) => [key, value])).toEqual([
    ['first', 3],
    ['second', 5],
  ]);
});
