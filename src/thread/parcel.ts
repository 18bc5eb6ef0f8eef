// Structured cloning is slow, and would copy all the memory behind each small view. So the frequent messages cross
// between threads packed in one buffer, which is moved.

import { Buffer } from 'node:buffer';
import { Packr } from 'msgpackr';
import type { DownOf } from '../../protocols/events.ts';
import type { Delivery } from '../channel/boundary.ts';
import type { ToStack } from './node-stack.ts';

/** A list of the boundary's messages. */
export interface Parcel<T> {
  /** The bodies of sent messages, and then the list in msgpack. */
  readonly packed: ArrayBuffer;
  readonly bodyBytes: number;
  /** The rare ones, and those whose memory is moved. The list has their indexes. */
  readonly cloned: readonly T[];
}

type Crossing = Delivery | ToStack;

/** Sends in a row that differ only in their bodies, with the length of each in its place. */
type Run = [type: 'send' | 'send-total', lengths: number[], to: string | undefined, topic: number];
type Item = Crossing | Run | number;

const PACKED = new Set('submit applied staged listed taken handed reply'.split(' '));
/** The fields of the commonest objects. Both threads know them, so that they are neither sent nor looked up. */
const STRUCTURES = [
  ['type', 'id', 'operation', 'volatile'],
  ['type', 'rows', 'outcomes', 'weight'],
  ['key', 'value', 'version', 'owner'],
  ['id', 'result', 'unsaved'],
  ['version', 'removed'],
];

const packr = new Packr({ structures: STRUCTURES, maxSharedStructures: STRUCTURES.length });

/** Adds the memory that can be moved, and need not be copied, to `transfer`. */
export function pack<T extends Crossing>(messages: readonly T[], transfer: ArrayBuffer[]): Parcel<T> {
  const [items, cloned, bodies]: [Item[], T[], Uint8Array[]] = [[], [], []];
  let bodyBytes = 0;
  for (const message of messages) {
    if (message.type === 'messages') transfer.push(message.bodies);
    if (message.type !== 'send' && message.type !== 'send-total') {
      items.push(PACKED.has(message.type) ? message : cloned.push(message) - 1);
      continue;
    }
    const { type, to, topic, body } = message as DownOf<'send'>;
    const last = items[items.length - 1];
    if (Array.isArray(last) && last[0] === type && last[2] === to && last[3] === topic) last[1].push(body.length);
    else items.push([type, [body.length], to, topic]);
    bodies.push(body);
    bodyBytes += body.length;
  }
  const list = packr.pack(items);
  const packed = Buffer.allocUnsafeSlow(bodyBytes + list.length);
  let at = 0;
  for (const body of bodies) {
    packed.set(body, at);
    at += body.length;
  }
  packed.set(list, at);
  transfer.push(packed.buffer);
  return { packed: packed.buffer, bodyBytes, cloned };
}

/** Bytes in the result are views into the parcel. */
export function unpack<T extends Crossing>({ packed, bodyBytes, cloned }: Parcel<T>): T[] {
  const messages: Crossing[] = [];
  let at = 0;
  for (const item of packr.unpack(Buffer.from(packed, bodyBytes)) as Item[]) {
    if (!Array.isArray(item)) {
      messages.push(typeof item === 'number' ? (cloned[item] as T) : item);
      continue;
    }
    const [type, lengths, to, topic] = item;
    for (const length of lengths) {
      messages.push({ type, to, topic, body: new Uint8Array(packed, at, length) });
      at += length;
    }
  }
  return messages as T[];
}
