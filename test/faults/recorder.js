// What a member writes down. Each record is in the kernel's hands before the member goes on, so it outlives kill -9.
import { writeSync } from 'node:fs';
import { now } from './clock.js';

const SAMPLE_EVERY_MS = 250;

export const label = ({ name, id }) => `${name}.${id.slice(0, 6)}`;

export const expected =
  (...codes) =>
  (error) => {
    if (!codes.includes(error.code)) throw error;
  };

const write = (type, fields) => writeSync(1, `${JSON.stringify({ type, at: now(), ...fields })}\n`);

const log = ({ err }, message) => write('log', { message, error: err?.stack });
export const logger = { debug() {}, info() {}, warn: log, error: log };

export class Recorder {
  #channel;
  #samplers = new Set();
  #serial = 0;
  #status;

  constructor(channel) {
    this.#channel = channel;
    write('start', { id: label(channel.self) });
    channel.on('view', ({ id, members, primary, cause }) => {
      write('view', { id, members: members.map(label), primary, cause });
    });
    channel.on('reset', (id) => {
      write('founding', { id, viewId: channel.view.id, founders: channel.view.members.map(label) });
    });
    channel.on('message', ({ from, payload: [seq, lane, filler] }) => {
      write('deliver', { from: label(from), seq, lane, damaged: filler.some((byte) => byte !== seq % 251) });
    });
    setInterval(() => this.sample(), SAMPLE_EVERY_MS);
  }

  /** Writes down what this member believes that it may do. */
  sample() {
    for (const sampler of this.#samplers) sampler();
    const { primary, why } = this.#channel.status();
    if (this.#status !== `${primary} ${why}`) write('status', { primary, why });
    this.#status = `${primary} ${why}`;
  }

  /**
   * Call it as a term begins, and call its result once the holder has stopped. A process can be paused between any
   * two lines, so the time is always read first: if `isHeld()` is true afterwards, it was true then.
   */
  begin(resource, token, isHeld) {
    const channel = this.#channel;
    const [at, { lease }, term] = [now(), channel, this.#serial++];
    if (!lease || !isHeld()) return () => {};
    const leaseEndsAt = () => now() + lease.endsAt - channel.clock.now();
    const sampler = () => write('hold', { at: now(), term, held: isHeld(), leaseEndsAt: leaseEndsAt() });
    write('begin', { at, term, resource, token, founding: channel.status().founding, leaseEndsAt: leaseEndsAt() });
    this.#samplers.add(sampler);
    return () => {
      this.#samplers.delete(sampler);
      write('stop', { term, leaseEndsAt: leaseEndsAt() });
    };
  }

  async operate(key, kind, argument, call) {
    const operation = this.#serial++;
    write('invoke', { operation, key, kind, argument });
    try {
      const result = await call();
      write('return', { operation, result, founding: this.#channel.status().founding });
    } catch (error) {
      expected('NOT_APPLIED', 'OUTCOME_UNKNOWN', 'CLOSED')(error);
      if (error.code !== 'OUTCOME_UNKNOWN') write('refused', { operation });
    }
  }

  async send(lane, bytes, to) {
    const seq = this.#serial++;
    write('send', { from: label(this.#channel.self), seq, lane, to: to && label(to) });
    const options = { ...(to && { to }), order: lane === 'total' ? 'total' : 'sender' };
    const sent = this.#channel.send([seq, lane, Buffer.alloc(bytes, seq % 251)], options);
    await sent.catch(expected('CLOSED', 'MEMBER_LEFT'));
  }
}
