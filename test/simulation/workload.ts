// What the members of a random run do while the faults fall on them.

import { sleep } from '../../src/common/wait.ts';
import { type Channel, Counter, Lock } from '../../src/index.ts';
import { expected, type Recorder } from './recorder.ts';
import { Services, THRONE } from './services.ts';

/** Resources that somebody must hold once the faults have stopped. */
export const ALWAYS_HELD = [THRONE];
const HEAVY_BYTES = 140_000;

export class Workload {
  readonly recorder: Recorder;
  readonly services: Services;
  /** Some writes and messages are larger than a window, so that faults meet full queues and long transfers. */
  readonly heavy: boolean;
  written = 0;

  constructor(recorder: Recorder) {
    this.recorder = recorder;
    this.services = new Services(recorder);
    this.heavy = recorder.sim.random.chance(0.03);
  }

  start(channel: Channel) {
    return this.services.start(channel);
  }

  /** One thing, chosen at random. It is not awaited. */
  act(channel: Channel) {
    const { random } = this.recorder.sim;
    const timeoutMs = random.pick([50, 1000, 5000]);
    if (this.heavy && random.chance(0.2)) return this.writeBallast(channel, timeoutMs);
    if (this.services.throne === 'singleton' && random.chance(0.15)) return this.services.disturb(channel, timeoutMs);
    const action = random.pick(['send', 'send', 'add', 'add', 'get', 'register', 'lock']);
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

  private send(channel: Channel) {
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
