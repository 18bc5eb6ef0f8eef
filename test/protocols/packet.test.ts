// The transport layer by itself, with the real cipher. Whatever the network brings, it hands up only what was sent.
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { encode } from '../../protocols/codec.ts';
import { zeroCounters } from '../../protocols/counters.ts';
import { frameShape } from '../../protocols/frames.ts';
import { Stack } from '../../protocols/stack.ts';
import { decodeFrames, encodeFrame, mapFrame } from '../../protocols/transport/framing.ts';
import { writeHeader } from '../../protocols/transport/packet.ts';
import { ReplayWindow } from '../../protocols/transport/replay-window.ts';
import { Transport } from '../../protocols/transport/transport.ts';
import { createKeyring } from '../../src/node/keyring.ts';
import { recordingLogger } from '../support/cluster.ts';

const SECRET = 'a secret for the tests';
const SEEDED = { seed: 1, numRuns: 300 };

function endpoint(name: string, { secrets = [SECRET], cluster = 'test' } = {}) {
  const self = { id: name.repeat(16), address: name };
  const [sent, frames, deferred] = [[], [], []];
  const counters = zeroCounters();
  const keyring = createKeyring(secrets, cluster);
  const host = {
    keyring,
    clock: { now: () => 0, wallMs: () => 0 },
    defer: (job) => deferred.push(job),
    send: (_, packet) => sent.push(Buffer.concat(packet)),
  };
  const onFailure = (error) => {
    throw error;
  };
  const settings = { maxDatagramBytes: 1400 };
  const environment = { self, settings, host, counters, log: recordingLogger(), onSettled() {}, onFailure };
  const stack = new Stack(environment, [Transport], ({ frame }) => frames.push(frame));
  return {
    self,
    keyring,
    frames,
    receive: (packet: Uint8Array) => stack.receive(packet, 'somewhere', false),
    dropped: () => Object.entries(counters.dropped).flatMap(([reason, count]) => Array(count).fill(reason)),
    packetsTo(to, outgoing): Buffer[] {
      for (const frame of outgoing) stack.down({ type: 'send-frame', to: to.self, frame });
      for (const job of deferred.splice(0)) job();
      return sent.splice(0);
    },
  };
}

const bytes = (maxLength: number) => fc.uint8Array({ maxLength, size: 'max' }).map((array) => Buffer.from(array));
const count = fc.maxSafeNat();
const offset = fc.integer({ min: -1, max: 2 ** 47 - 1 });
const missing = fc.array(fc.tuple(offset, offset).map(([from, to]) => ({ from, to })));
const [flag, lane] = [fc.boolean(), fc.constantFrom('group', 'direct', 'control')];
const segment = { view: offset, stream: offset, offset, stable: offset, retryMs: fc.nat(65_535), bytes: bytes(1000) };
const ack = { stream: offset, next: offset, end: offset, got: offset, delayMs: fc.nat(255), missing };
const frame = fc
  .oneof(
    fc.record({ type: fc.constant('ping'), view: count }),
    fc.record({ type: fc.constant('refer'), address: fc.string({ unit: 'grapheme' }) }),
    fc.record({ type: fc.constant('fetch'), view: count, origin: fc.string(), missing, small: flag }),
    fc.record({ type: fc.constant('segment'), lane, ask: flag, probe: flag, ...segment }),
    fc.record({ type: fc.constant('ack'), lane, multicast: flag, full: flag, ...ack }),
    fc.record({ type: fc.constant('relay'), view: count, origin: fc.string(), offset, bytes: bytes(1000) }),
  )
  .map((fields) => ({ ...fields }));
const PING = { type: 'ping', view: 1 };

test('frames arrive as they were sent, in packets that fit the smallest path', () => {
  const property = fc.property(fc.array(frame), (frames) => {
    const [a, b] = [endpoint('a'), endpoint('b')];
    for (const packet of a.packetsTo(b, frames)) {
      expect(packet.length).toBeLessThanOrEqual(512);
      b.receive(packet);
    }
    expect(b.frames).toEqual(frames);
  });
  fc.assert(property, { ...SEEDED, numRuns: 100 });
});

test('frames of a later release are skipped, and a malformed one spoils its packet', () => {
  const ping = encodeFrame(PING);
  const among = (frame) => decodeFrames(Buffer.concat([ping, frame, ping]));
  for (const later of [Buffer.from([99, 0, 2, 1, 2]), mapFrame(encode({ type: 'later', view: 'any' }))]) {
    expect(among(later)).toEqual([PING, PING]);
  }
  const short = [1, 2, 3, 4].map((kind) => Buffer.from([kind, 0, 2, 0, 0]));
  for (const bad of [...short, Buffer.from([99, 1, 0]), mapFrame(encode({ type: 'ping', view: 'any' }))]) {
    expect(among(bad)).toBeUndefined();
  }
});

test('a frame with a layout of its own is malformed as a map, whose numbers may not fit an answer', () => {
  const place = { view: -1, lane: 'control', stream: 2 ** 50, offset: 0, stable: 0 };
  const segment = { type: 'segment', ...place, retryMs: 1, ask: true, probe: false, bytes: Buffer.alloc(1) };
  expect(frameShape(segment)).toBe(true);
  expect(decodeFrames(mapFrame(encode(segment)))).toBeUndefined();
});

test('a packet hides what it carries, and never looks the same twice', () => {
  const [a, b] = [endpoint('a'), endpoint('b')];
  const [first, second] = [1, 2].map(() => a.packetsTo(b, [{ type: 'refer', address: 'plain to see' }])[0]);
  expect(first.includes('plain to see')).toBe(false);
  expect(first.subarray(-32)).not.toEqual(second.subarray(-32));
});

describe('truncated, damaged, replayed or reflected packets are counted and dropped', () => {
  test('every truncation, and every flipped bit, and none of them spoils the packet itself', () => {
    const [a, b] = [endpoint('a'), endpoint('b')];
    const [packet] = a.packetsTo(b, [PING]);
    for (const [at, byte] of packet.entries()) {
      b.receive(packet.subarray(0, at));
      for (let bit = 1; bit < 256; bit *= 2) b.receive(Buffer.from(packet).fill(byte ^ bit, at, at + 1));
    }
    expect([b.frames, b.dropped().length]).toEqual([[], 9 * packet.length]);
    b.receive(packet);
    expect(b.frames).toEqual([PING]);
  });

  test('junk, also behind the start of a good packet', () => {
    const property = fc.property(frame, fc.nat(100), bytes(200), (sent, keep, junk) => {
      const [a, b] = [endpoint('a'), endpoint('b')];
      const [packet] = a.packetsTo(b, [sent]);
      const spliced = Buffer.concat([packet.subarray(0, keep), junk]);
      fc.pre(!spliced.equals(packet));
      b.receive(spliced);
      expect([b.frames, b.dropped().length]).toEqual([[], 1]);
    });
    fc.assert(property, SEEDED);
  });

  test('a body that is well sealed but malformed', () => {
    const wrongField = fc
      .tuple(frame, fc.constantFrom('type', 'view', 'missing', 'bytes', 'address'), fc.anything())
      .map(([good, key, value]) => mapFrame(encode({ ...good, [key]: value })));
    const nested = fc.constant(mapFrame(Buffer.alloc(50_000, 0x91)));
    const property = fc.property(fc.oneof(bytes(40), wrongField, nested), (body) => {
      const [a, b] = [endpoint('a'), endpoint('b')];
      const header = writeHeader({
        clusterTag: a.keyring.clusterTag,
        sender: a.self.id,
        recipient: b.self.id,
        counter: 9,
      });
      b.receive(Buffer.concat(a.keyring.ciphersOf(a.self.id)[0].seal(header, body)));
      expect(b.frames.every(frameShape)).toBe(true);
      expect(b.dropped()).toEqual(decodeFrames(body) ? [] : ['malformed']);

      b.receive(a.packetsTo(b, [PING])[0]);
      expect(b.frames.at(-1)).toEqual(PING);
    });
    fc.assert(property, SEEDED);
  });

  test('a replay, a reflection, and a packet for another', () => {
    const [a, b, c] = [endpoint('a'), endpoint('b'), endpoint('c')];
    const [packet] = a.packetsTo(b, [PING]);
    for (const to of [b, b, a, c]) to.receive(packet);
    expect([a, b, c].map(({ frames }) => frames.length)).toEqual([0, 1, 0]);
    expect([a, b, c].map(({ dropped }) => dropped())).toEqual([['reflected'], ['replayed'], ['misaddressed']]);
  });

  test('another secret, and another cluster', () => {
    const b = endpoint('b');
    for (const other of [{ secrets: ['quite another secret'] }, { cluster: 'other' }]) {
      b.receive(endpoint('a', other).packetsTo(b, [PING])[0]);
    }
    expect([b.frames, b.dropped()]).toEqual([[], ['cluster', 'secret']]);
  });
});

test('the replay window takes no counter twice, and takes every one that is only a little late', () => {
  const steps = fc.array(fc.integer({ min: -20, max: 30 }), { maxLength: 600, size: 'max' });
  const property = fc.property(steps, (moves) => {
    const window = new ReplayWindow();
    const taken = new Set<number>();
    let highest = 20;
    const fair = moves.every((move) => {
      const counter = highest + move;
      const fresh = !taken.has(counter);
      highest = Math.max(highest, counter);
      taken.add(counter);
      return window.accept(counter) === fresh;
    });
    return fair && [...taken].every((counter) => !window.accept(counter));
  });
  fc.assert(property, { ...SEEDED, numRuns: 50 });
});
