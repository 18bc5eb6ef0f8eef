// How the golden packets are made and read. They hold one of each frame and message, as protocol 1 first sent it.
import { decode } from '../../protocols/codec.ts';
import { zeroCounters } from '../../protocols/counters.ts';
import { TOPIC } from '../../protocols/events.ts';
import { Membership } from '../../protocols/membership/membership.ts';
import { Stack } from '../../protocols/stack.ts';
import { Transport } from '../../protocols/transport/transport.ts';
import { Layer } from '../../src/index.ts';
import { createKeyring } from '../../src/node/keyring.ts';
import { Simulation } from '../../src/testing/index.ts';
import { expected } from '../simulation/recorder.ts';

export const GOLDEN_FILE = new URL('fixtures/protocol-1.json', import.meta.url);
const SECRET = 'a secret for the tests';
const [SENDER, RECIPIENT] = ['s', 'r'].map((letter) => ({ id: letter.repeat(16), address: letter }));

export const toText = (bytes: Uint8Array) => Buffer.from(bytes).toString('base64');
export const toBytes = (text: string) => Buffer.from(text, 'base64');

/** A frame as JSON can hold it, and back. Bytes occur only at its top level. */
export const frameToJson = (frame) =>
  JSON.parse(
    JSON.stringify(mapValues(frame, (value) => (value instanceof Uint8Array ? { base64: toText(value) } : value))),
  );
export const frameFromJson = (json) =>
  mapValues(json, (value) => (value?.base64 === undefined ? value : toBytes(value.base64)));

function mapValues(object: object, change) {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));
}

/** A new member's transport by itself, with the real cipher. */
function transportOf(self) {
  const [packets, frames, deferred] = [[], [], []];
  const host = {
    keyring: createKeyring([SECRET], 'golden'),
    clock: { now: () => 0, wallMs: () => 0 },
    defer: (job) => deferred.push(job),
    send: (_, packet) => packets.push(Buffer.concat(packet)),
  };
  const onFailure = (error) => {
    throw error;
  };
  const environment = { self, host, settings: { maxDatagramBytes: 1400 }, counters: zeroCounters(), log: console };
  const stack = new Stack({ ...environment, onSettled() {}, onFailure }, [Transport], ({ frame }) =>
    frames.push(frame),
  );
  return { stack, packets, frames, deferred };
}

export function seal(frame): Buffer[] {
  const { stack, packets, deferred } = transportOf(SENDER);
  stack.down({ type: 'send-frame', to: RECIPIENT, frame });
  for (const job of deferred) job();
  return packets;
}

export function open(packets: Buffer[]) {
  const { stack, frames } = transportOf(RECIPIENT);
  for (const packet of packets) stack.receive(packet, SENDER.address, false);
  return frames;
}

/** Gathers what members receive: frames by type, and encoded messages by layer and type. */
export class Traffic {
  readonly frames = new Map<string, object[]>();
  readonly messages = new Map<string, Uint8Array[]>();
  /** Says whether membership would take a message. */
  isWellFormed: (message: unknown) => boolean;

  /** For the option `stack`. */
  readonly stack = (layers) => {
    const traffic = this;
    const keep = (kinds: Map<string, unknown[]>, kind: string, sample) =>
      kinds.get(kind)?.push(sample) ?? kinds.set(kind, [sample]);
    class Frames extends Layer {
      up(event) {
        if (event.type === 'frame') keep(traffic.frames, event.frame.type, frameToJson(event.frame));
        super.up(event);
      }
    }
    class Messages extends Layer {
      up(event) {
        const layer = event.type === 'control' ? 'membership' : event.topic === TOPIC.registry && 'registry';
        if (layer) keep(traffic.messages, `${layer} ${decode(event.body).type}`, Buffer.from(event.body));
        traffic.isWellFormed = this.above.messageShape;
        super.up(event);
      }
    }
    return layers.flatMap((layer) =>
      layer === Transport ? [layer, Frames] : layer === Membership ? [Messages, layer] : layer,
    );
  };
}

/**
 * Two members found a cluster and use each registry operation. A third joins and leaves, and a fourth is refused.
 * Resolves to the entries.
 */
export async function converse(traffic: Traffic) {
  const sim = new Simulation();
  const lan = { bind: 'eth0', secret: SECRET, port: 7800, quorum: 2 };
  const [a, b] = [sim.channel({ ...lan, name: 'a' }), sim.channel({ ...lan, name: 'b', stack: traffic.stack })];
  for (const member of [a, b]) await member.connect('golden');
  const version = await a.registry.put('first', 1);
  await b.registry.add('first', 2);
  await b.registry.compareAndSet('first', version, 4);
  await b.registry.transact({
    put: [
      { key: 'second', value: 5, owned: true },
      { key: 'third', value: 6 },
    ],
  });
  await a.registry.delete('third');
  await a.registry.get('first');
  const c = sim.channel({ ...lan, name: 'c' });
  await c.connect('golden');
  await c.registry.put('fourth', 7, { owned: true });
  await c.close();
  const stranger = sim.channel({ ...lan, name: 'd', quorum: undefined, voters: ['x'], stack: traffic.stack });
  await stranger.connect('golden').catch(expected('JOIN_REFUSED'));
  const entries = await b.registry.list('');
  await sim.close();
  return entries;
}
