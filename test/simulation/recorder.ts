// Builds a history for the checkers from simulated members.
import { hash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { encodePayload } from '../../src/common/payload.ts';
import type { Channel } from '../../src/index.ts';
import { checkers, type History, type Simulation } from '../../src/testing/index.ts';

/** The time after its lease in which a holder may still be stopping, as a share of the shortest failure time-out. */
export const MARGIN = 0.2;

/** How long `close()` waits for what was sent, in failure time-outs. */
const DRAIN_TIMEOUTS = 5;

export class Recorder {
  readonly sim: Simulation;
  readonly members = new Map();
  readonly terms = [];
  readonly operations = [];
  readonly foundings = new Map();

  constructor(sim: Simulation) {
    this.sim = sim;
  }

  follow(channel: Channel) {
    const [events, writes] = [[], []];
    this.members.set(channel, { id: label(channel.self), events, writes, sent: 0, crashedAt: Infinity });
    let [founding, latest] = [];
    channel.on('view', ({ id, members, primary }) => {
      [founding, latest] = [latest, channel.status().founding];
      events.push({ type: 'view', id, members: members.map(label), primary });
    });
    channel.on('reset', (id) => {
      // Its coordinator is the first to report it, while the others still show the foundings that they come from.
      const founders = channel.view.members.map(label);
      const others = [...this.members.keys()].filter((other) => other !== channel && channel.member(other.self.id));
      const sources = new Set([founding, ...others.map((other) => other.status().founding)].filter(Boolean));
      if (!this.foundings.has(id))
        this.foundings.set(id, { id, at: this.sim.now, founders: sources.size > 1 ? [] : founders });
    });
    channel.registry.watch('', ({ entry }) => {
      if (entry && channel.lease) writes.push({ founding: latest, ...recordOf(entry) });
    });
    channel.on('message', ({ from, payload: [seq, lane, filler] }: never) => {
      const damaged = filler.some((byte) => byte !== seq % 251);
      events.push({ type: 'deliver', from: label(from), seq, lane, damaged });
    });
  }

  crashed(channel: Channel) {
    const member = this.members.get(channel);
    member.crashedAt = Math.min(member.crashedAt, this.sim.now);
    member.endedAt = this.sim.now;
  }

  async close(channel: Channel) {
    const { sim } = this;
    const member = this.members.get(channel);
    member.closingAt ??= sim.now;
    await channel.close();
    member.endedAt = sim.now;
    member.left =
      member.crashedAt === Infinity && sim.now - member.closingAt < 0.99 * DRAIN_TIMEOUTS * channel.failureTimeoutMs;
  }

  /** Whether the running members' copies of the registry are equal at this instant. */
  copiesAgree() {
    const copies = [...this.members.keys()].filter((channel) => this.sim.isRunning(channel)).map(copyOf);
    return copies.every((copy) => isDeepStrictEqual(copy, copies[0]));
  }

  /** Whether no message is still owed to a running member. */
  allDelivered() {
    const members = [...this.members].map(([channel, member]) => ({ ...member, final: this.sim.isRunning(channel) }));
    return checkers.M1({ members } as History) === undefined;
  }

  send(channel: Channel, lane, bytes: number, to?) {
    const member = this.members.get(channel);
    const seq = member.sent++;
    member.events.push({ type: 'send', from: member.id, seq, lane, to: to && label(to) });
    const options = { ...(to && { to }), order: lane === 'total' ? 'total' : 'sender' } as const;
    channel.send([seq, lane, Buffer.alloc(bytes, seq % 251)], options).catch(expected('CLOSED', 'MEMBER_LEFT'));
  }

  /** Call it as a term begins, and call its result once the holder has stopped. */
  begin(channel: Channel, resource: string, token: number) {
    const { founding } = channel.status();
    const term = { channel, lease: channel.lease, resource, token, founding, from: this.sim.now, stoppedAt: Infinity };
    this.terms.push(term);
    return () => {
      term.stoppedAt = this.sim.now;
    };
  }

  async operate(channel: Channel, key: string, kind, argument, call: () => Promise<unknown>) {
    const member = label(channel.self);
    const record = { key, member, kind, argument, invokedAt: this.sim.now, returnedAt: Infinity };
    this.operations.push(record);
    try {
      const result = await call();
      Object.assign(record, { result, returnedAt: this.sim.now, founding: channel.status().founding });
    } catch (error) {
      expected('NOT_APPLIED', 'OUTCOME_UNKNOWN', 'CLOSED')(error);
      if (error.code !== 'OUTCOME_UNKNOWN') this.operations.splice(this.operations.indexOf(record), 1);
    }
  }

  history(expect: History['expect']): History {
    const { sim } = this;
    const members = [...this.members].map(([channel, { id, events, writes, left }]) => ({
      ...{ id, events, writes, left },
      final: sim.isRunning(channel) ? { primary: channel.lease !== undefined, registry: copyOf(channel) } : undefined,
    }));
    const margins = new Map([...this.members.keys()].map((channel) => [channel, this.#marginOf(channel)]));
    const terms = this.terms.map(({ channel, lease, stoppedAt, ...term }) => {
      const leaseEnd = lease?.valid ? Infinity : sim.trueTime(channel, lease?.endsAt ?? Infinity);
      const { id, crashedAt } = this.members.get(channel);
      return { ...term, member: id, until: Math.min(stoppedAt, crashedAt, leaseEnd + margins.get(channel)) };
    });
    return { members, terms, operations: this.operations, foundings: [...this.foundings.values()], expect };
  }

  /** Only the time-outs of members that it has been in a view with can shorten a member's time to stop. */
  #marginOf(channel: Channel) {
    const met = new Set(this.members.get(channel).events.flatMap(({ members = [] }) => members));
    const timeouts = [...this.members].flatMap(([other, { id }]) => (met.has(id) ? other.failureTimeoutMs : []));
    return MARGIN * Math.min(channel.failureTimeoutMs, ...timeouts);
  }
}

function recordOf({ key, version, owner, value }) {
  return {
    key,
    version,
    content: `${owner} ${typeof value === 'object' ? hash('sha1', encodePayload(value)) : value}`,
  };
}

const copyOf = ({ registry }: Channel) => registry.peekAll('').map(recordOf);

export const label = ({ name, id }) => `${name}.${id.slice(0, 4)}`;

export const expected =
  (...codes: string[]) =>
  (error) => {
    if (!codes.includes(error.code)) throw error;
  };

/** The codes with which a call may end when its member is cut off, closes or runs out of time. */
export const GAVE_UP = ['TIMEOUT', 'CLOSED', 'ABORTED', 'MEMBER_LEFT', 'NOT_RUNNING', 'NOT_APPLIED', 'OUTCOME_UNKNOWN'];
