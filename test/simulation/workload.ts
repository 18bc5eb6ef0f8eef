// What the members of a random run do while the faults fall on them.

import { sleep } from '../../src/common/wait.ts';
import { type Channel, Counter, Lock } from '../../src/index.ts';
import { expected, GAVE_UP, type Recorder } from './recorder.ts';
import type { Run } from './run.ts';
import type { Services } from './services.ts';

const HEAVY_BYTES = 140_000;

const TABLE = 'table/rows/';

/** A further service that the members of a run use. Each method rejects if the service breaks a promise. */
export interface Extra {
  start(channel: Channel): Promise<unknown> | undefined;
  act(channel: Channel, wait: { timeoutMs: number }): Promise<unknown>;
  /** The faults have stopped. */
  calm?(): void;
  /** All hosts are in one primary view again. */
  finish(): Promise<void>;
}

export class Workload {
  readonly recorder: Recorder;
  readonly services: Services;
  readonly extra: Extra | undefined;
  /** Some writes and messages are larger than a window, so that faults meet full queues and long transfers. */
  readonly heavy: boolean;
  written = 0;

  constructor(recorder: Recorder, services: Services, extra?: Extra) {
    this.recorder = recorder;
    this.services = services;
    this.extra = extra;
    this.heavy = recorder.sim.random.chance(0.03);
  }

  start(channel: Channel) {
    return Promise.all([this.services.start(channel), this.extra?.start(channel)]);
  }

  /** Resources that somebody must hold once the faults have stopped, if this many members provide them. */
  held(providers: number) {
    return this.services.held(providers);
  }

  calm() {
    this.extra?.calm?.();
  }

  async finish({ running: [channel] }: Run) {
    await this.recorder.sim.run(this.useTable(channel, 60_000, 'list'));
    await this.extra?.finish();
  }

  /** One thing, chosen at random. It is not awaited. */
  act(channel: Channel) {
    const { random } = this.recorder.sim;
    const timeoutMs = random.pick([50, 1000, 5000]);
    if (this.heavy && random.chance(0.2)) return this.writeBallast(channel, timeoutMs);
    if (this.services.throne === 'singleton' && random.chance(0.15)) return this.services.disturb(channel, timeoutMs);
    if (this.extra && random.chance(0.5)) return this.extra.act(channel, { timeoutMs }).catch(expected(...GAVE_UP));
    const action = random.pick([
      'send',
      'send',
      'add',
      'add',
      'get',
      'register',
      'lock',
      'transact',
      'transact',
      'list',
    ]);
    if (action === 'transact' || action === 'list') return this.useTable(channel, timeoutMs, action);
    if (action === 'send') return this.send(channel);
    if (action === 'lock') return this.lock(channel, timeoutMs);
    if (action === 'register') return this.useRegister(channel, timeoutMs);
    return this.count(channel, action, timeoutMs);
  }

  count(channel: Channel, kind, timeoutMs: number) {
    const counter = new Counter(channel, 'jobs', { volatile: !channel.durable });
    const call = () => (kind === 'add' ? counter.increment({ timeoutMs }) : counter.get({ timeoutMs }));
    return this.recorder.operate(channel, 'jobs', kind, kind === 'add' ? 1 : 0, call);
  }

  private writeBallast({ registry }: Channel, timeoutMs: number) {
    const put = () => registry.put('ballast', Buffer.alloc(HEAVY_BYTES), { timeoutMs });
    return Promise.all(
      [put(), put()].map((write) => write.catch(expected('NOT_APPLIED', 'OUTCOME_UNKNOWN', 'CLOSED'))),
    );
  }

  private useRegister(channel: Channel, timeoutMs: number) {
    const register = new Counter(channel, 'register', { volatile: !channel.durable });
    if (this.recorder.sim.random.chance(0.5)) {
      return this.recorder.operate(channel, 'register', 'get', 0, () => register.get({ timeoutMs }));
    }
    const value = ++this.written;
    return this.recorder.operate(channel, 'register', 'set', value, () => register.set(value, { timeoutMs }));
  }

  /** A transaction goes by this member's own copy, which may be out of date. */
  private useTable(channel: Channel, timeoutMs: number, kind: string) {
    const { registry } = channel;
    const { random } = this.recorder.sim;
    const operate = (argument, call) => this.recorder.operate(channel, TABLE, kind, argument, call);
    if (kind === 'list') return operate(undefined, async () => rowsOf(await registry.list(TABLE, { timeoutMs })));

    const some = () => [...'xyz'].filter(() => random.chance(0.6)).map((name) => TABLE + name);
    const read = some().map((key) => registry.peek(key) ?? { key, version: undefined });
    const written = some().map((key) => ({ key, value: random.chance(0.8) ? ++this.written : undefined }));
    const transaction = {
      if: read.map(({ key, version }) => ({ key, version })),
      put: written.filter(({ value }) => value),
      delete: written.filter(({ value }) => !value).map(({ key }) => key),
    };
    const call = async () => (await registry.transact(transaction, { timeoutMs })) !== undefined;
    return operate({ if: rowsOf(read), put: rowsOf(written) }, call);
  }

  send(channel: Channel) {
    const { random } = this.recorder.sim;
    for (let count = random.pick([1, 1, 3]); count > 0; count--) {
      const lane = random.pick(['group', 'total', 'direct']);
      const to = lane === 'direct' ? random.pick(channel.view.members) : undefined;
      this.recorder.send(channel, lane, random.chance(0.1) ? (this.heavy ? HEAVY_BYTES : 4000) : 8, to);
    }
  }

  private lock(channel: Channel, timeoutMs: number) {
    const holdMs = this.recorder.sim.random.pick([1, 50, 1500]);
    const hold = async ({ token }) => {
      const stopped = this.recorder.begin(channel, 'report', token);
      await sleep(channel.clock, holdMs);
      stopped();
    };
    return new Lock(channel, 'report').run(hold, { timeoutMs }).catch(expected('LOCK_LOST', 'CLOSED', 'TIMEOUT'));
  }
}

const rowsOf = (entries) => Object.fromEntries(entries.map(({ key, value }) => [key, value ?? null]));
