// The kinds of datagram that are thrown at a member. Sealed ones come from ids that are in no view.
import assert from 'node:assert';
import { encode } from '../../../dist/protocols/codec.js';
import { frameShape } from '../../../dist/protocols/frames.js';
import { messageShapeWith } from '../../../dist/protocols/membership/messages.js';
import { shapesWith } from '../../../dist/protocols/primary/messages.js';
import { catchUpShape, positionShape } from '../../../dist/protocols/registry/messages.js';
import { Cutter } from '../../../dist/protocols/reliable/segments.js';
import { encodeFrame, mapFrame } from '../../../dist/protocols/transport/framing.js';
import { ANYONE, writeHeader } from '../../../dist/protocols/transport/packet.js';
import { newId } from '../../../dist/src/common/ids.js';

const CONTROL_SEGMENT = { type: 'segment', view: -1, lane: 'control', offset: 0, stable: 0, retryMs: 5 };

/** A number that does not fit a frame's own layout goes as msgpack, which must be refused. */
export function framed(frame) {
  try {
    return frame.size > 60_000 ? mapFrame(encode(frame)) : encodeFrame(frame);
  } catch {
    return mapFrame(encode(frame));
  }
}

/** Holds the secret, and is no member. */
export class Stranger {
  id = newId();
  #counter = 0;

  constructor(keyring) {
    this.keyring = keyring;
    [this.cipher] = keyring.ciphersOf(this.id);
  }

  seal(recipient, body) {
    const { clusterTag } = this.keyring;
    const header = writeHeader({ clusterTag, sender: this.id, recipient, counter: this.#counter++ });
    return Buffer.concat(this.cipher.seal(header, body));
  }
}

export function noiseOf(random) {
  const pool = Buffer.from(Array.from({ length: 2 ** 17 }, () => random.between(0, 256)));
  const below = (limit) => Math.floor(random.between(0, limit));
  const noise = (length = below(random.chance(0.001) ? 65_000 : random.pick([8, 100, 1400]))) => {
    const start = below(pool.length - length);
    return pool.subarray(start, start + length);
  };
  const mutate = (original) => {
    const [copy, at] = [Buffer.from(original), below(original.length)];
    if (random.chance(0.15)) return copy.subarray(0, at);
    if (random.chance(0.15)) return Buffer.concat([copy.subarray(0, at), noise(1 + below(8)), copy.subarray(at)]);
    for (let flips = random.pick([1, 1, 2, 8]); flips > 0; flips--) copy[below(copy.length)] ^= 1 << below(8);
    return copy;
  };
  return { noise, mutate };
}

/** Each kind makes a packet for the member with a given id. `overheard` holds real packets of the members. */
export function packetKinds({ random, keyring, wild, overheard }) {
  const { noise, mutate } = noiseOf(random);
  const regulars = Array.from({ length: 20 }, () => new Stranger(keyring));
  const seal = (to, body, from = random.chance(0.05) ? new Stranger(keyring) : random.pick(regulars)) =>
    from.seal(random.chance(0.2) ? ANYONE : to, body);
  const shaped = (shape, value) => {
    assert(shape(value), `The format has changed, and wild.js makes a malformed ${value.type}`);
    return value;
  };
  const messageShape = messageShapeWith(shapesWith({ position: positionShape, catchUp: catchUpShape }));
  // Wild frames spoil their senders' streams, so control messages have a sender of their own.
  const controller = new Stranger(keyring);
  const joiners = Array.from({ length: 5 }, () => new Stranger(keyring));
  let streams = 0;
  const control = (to, body, from = controller) => {
    const cutter = new Cutter();
    cutter.push(0, body);
    const segment = { ...CONTROL_SEGMENT, stream: streams++ };
    return seal(to, encodeFrame({ ...segment, bytes: cutter.cut(60_000) }), from);
  };
  const nested = Buffer.alloc(20_000, 0x91);
  // An array, a map, a string and bytes that each claim 2^32 - 1 items.
  const boundless = [0xdd, 0xdf, 0xdb, 0xc6].map((tag) => Buffer.from([tag, 255, 255, 255, 255]));

  return {
    random: () => noise(),
    'real header': () => Buffer.concat([random.pick(overheard).subarray(0, 44), noise()]),
    replayed: () => random.pick(overheard),
    mutated: () => mutate(random.pick(overheard)),
    'sealed noise': (to) => seal(to, random.chance(0.002) ? mapFrame(random.pick([nested, ...boundless])) : noise()),
    'mutated frame': (to) => seal(to, mutate(framed(wild.frame()))),
    'misshapen frame': (to) => seal(to, mapFrame(encode(wild.misshapen(wild.frame())))),
    'wild frame': (to) => seal(to, framed(shaped(frameShape, wild.frame()))),
    'mutated control': (to) => control(to, mutate(encode(wild.misshapen(wild.message())))),
    'wild control': (to) => control(to, encode(shaped(messageShape, wild.message()))),
    'idle join'(to) {
      const from = random.pick(joiners);
      return control(to, encode(shaped(messageShape, wild.join(from.id))), from);
    },
  };
}
