// Structured cloning is slow, and would copy all the memory behind each small view. So the frequent messages cross
// between threads packed in one buffer, which is moved.

import { Buffer } from 'node:buffer';
import { Packr } from 'msgpackr';
import type { DownOf } from '../../protocols/events.ts';
import type { Delivery } from '../channel/boundary.ts';
import type { ToStack } from './node-stack.ts';

/** A list of the boundary's messages. */
export interface Parcel<T> {
  /** The bodies of sent and delivered messages, and then the list in msgpack. */
  readonly packed: ArrayBuffer;
  readonly bodyBytes: number;
  /** The rare ones. The list has their indexes. */
  readonly cloned: readonly T[];
}

type Crossing = Delivery | ToStack;

/** Messages in a row that differ only in their bodies, with the length of each in its place. */
type Run =
  | [type: 'send' | 'send-total', lengths: number[], to: string | undefined, topic: number]
  | [type: 'messages', lengths: number[], from: string, topic: number, multicast: boolean, weight: number];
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

/** The parcel's `packed` is to be moved to the other thread. */
export function pack<T extends Crossing>(messages: readonly T[]): Parcel<T> {
  const [items, cloned, bodies]: [Item[], T[], Uint8Array[]] = [[], [], []];
  let bodyBytes = 0;
  const addBody = (body: Uint8Array) => {
    bodies.push(body);
    bodyBytes += body.length;
    return body.length;
  };
  for (const message of messages as readonly Crossing[]) {
    if (message.type === 'send' || message.type === 'send-total') {
      const { type, to, topic, body } = message as DownOf<'send'>;
      const last = items[items.length - 1];
      if (Array.isArray(last) && last[0] === type && last[2] === to && last[3] === topic) last[1].push(addBody(body));
      else items.push([type, [addBody(body)], to, topic]);
    } else if (message.type === 'messages') {
      const { from, topic, multicast, weight } = message;
      items.push(['messages', message.bodies.map(addBody), from, topic, multicast, weight]);
    } else items.push(PACKED.has(message.type) ? message : cloned.push(message as T) - 1);
  }
  const list = packr.pack(items);
  const packed = Buffer.allocUnsafeSlow(bodyBytes + list.length);
  let at = 0;
  for (const body of bodies) {
    packed.set(body, at);
    at += body.length;
  }
  packed.set(list, at);
  return { packed: packed.buffer, bodyBytes, cloned };
}

/** Bytes in the result are views into the parcel. */
export function unpack<T extends Crossing>({ packed, bodyBytes, cloned }: Parcel<T>): T[] {
  const messages: Crossing[] = [];
  let at = 0;
  const nextBody = (length: number) => {
    at += length;
    return new Uint8Array(packed, at - length, length);
  };
  for (const item of packr.unpack(Buffer.from(packed, bodyBytes)) as Item[]) {
    if (!Array.isArray(item)) messages.push(typeof item === 'number' ? (cloned[item] as T) : item);
    else if (item[0] !== 'messages') {
      const [type, lengths, to, topic] = item;
      for (const length of lengths) messages.push({ type, to, topic, body: nextBody(length) });
    } else {
      const [type, lengths, from, topic, multicast, weight] = item;
      messages.push({ type, from, topic, multicast, weight, bodies: lengths.map(nextBody) });
    }
  }
  return messages as T[];
}
