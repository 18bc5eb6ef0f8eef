// The exclusive services of a random run. The seed picks what the throne is made of, and whether a cron job runs.

import { sleep } from '../../src/common/wait.ts';
import { type Channel, Cron, LeaderElection, Lock, Singleton } from '../../src/index.ts';
import { expected, GAVE_UP, label, type Recorder } from './recorder.ts';

export const THRONE = 'throne';

/** Each of these lets the singleton run once it has two providers. */
const POLICIES = [{}, { position: -1 }, { prefer: ['c', 'b'] }, { random: true }, { quorum: 2 }];
const last = (providers) => providers.at(-1);

const isOpen = ({ state }: Channel) => state !== 'closing' && state !== 'closed';

export class Services {
  readonly recorder: Recorder;
  readonly throne: 'singleton' | 'election' | 'lock';
  readonly cron: boolean;
  readonly singletons = new Map<Channel, Singleton>();
  readonly ticks = new Map<number, { by: string; founding: unknown }[]>();
  /** How far the members' wall clocks have been from true time. */
  readonly skews = new Set<number>();

  constructor(recorder: Recorder, { throne, cron }: Partial<Pick<Services, 'throne' | 'cron'>> = {}) {
    this.recorder = recorder;
    this.throne = throne ?? recorder.sim.random.pick(['singleton', 'singleton', 'election', 'lock']);
    this.cron = cron ?? recorder.sim.random.chance(0.25);
  }

  held(providers: number) {
    return providers >= (this.throne === 'singleton' ? 2 : 1) ? [THRONE] : [];
  }

  /** Every member wants the throne, and keeps it for as long as it can. It rejects if a service breaks a promise. */
  start(channel: Channel) {
    return new Promise((_, fail) => {
      if (this.cron) this.schedule(channel, fail);
      if (this.throne === 'singleton') this.provide(channel, fail);
      if (this.throne === 'election') this.stand(channel);
      if (this.throne === 'lock') this.queueUp(channel).catch(fail);
    });
  }

  /** What an operator or an application might do to the singleton. */
  async disturb(channel: Channel, timeoutMs: number) {
    const { random } = this.recorder.sim;
    const singleton = this.singletons.get(channel);
    const actions = {
      resign: () => singleton.resign({ timeoutMs }),
      setPolicy: () => singleton.setPolicy(random.pick([null, ...POLICIES]), { timeoutMs }),
      getValue: () => singleton.getValue({ timeoutMs }),
      reopen: () =>
        new Promise((_, fail) => {
          singleton.close().catch(expected('TIMEOUT')).catch(fail);
          this.provide(channel, fail);
        }),
    };
    await random
      .pick(Object.values(actions))()
      .catch(expected(...GAVE_UP));
  }

  /** Members differ in their policies. Some are slow to start or to stop, and some fail to start. */
  private provide(channel: Channel, fail) {
    const { random } = this.recorder.sim;
    let [term, stopped, starting] = [undefined, undefined, false];
    const singleton = new Singleton(channel, THRONE, {
      policy: random.pick([...POLICIES, last]),
      start: async (given) => {
        if (term) fail(new Error('start() ran twice with no stop() between'));
        [term, stopped, starting] = [given, this.recorder.begin(channel, THRONE, given.token), true];
        if (random.chance(0.2)) await sleep(channel.clock, 300);
        starting = false;
        if (random.chance(0.1)) throw new Error('This start fails');
      },
      stop: async () => {
        if (starting || !term?.signal.aborted) fail(new Error('stop() ran beside start(), or before the signal'));
        await this.stepDown(channel);
        stopped();
        term = undefined;
      },
      value: () => (starting || !term || term.signal.aborted) && fail(new Error('value() ran outside a term')),
    });
    this.singletons.set(channel, singleton);
  }

  private stand(channel: Channel) {
    const election = new LeaderElection(channel);
    election.on('elected', ({ token }) => election.once('revoked', this.recorder.begin(channel, THRONE, token)));
  }

  private async queueUp(channel: Channel) {
    const lock = new Lock(channel, THRONE);
    const reign = async ({ token, signal }) => {
      const stopped = this.recorder.begin(channel, THRONE, token);
      await sleep(channel.clock, Infinity, signal);
      await this.stepDown(channel);
      stopped();
    };
    while (isOpen(channel)) await lock.run(reign).catch(expected('LOCK_LOST', 'CLOSED', 'NOT_APPLIED'));
  }

  private stepDown({ clock }: Channel) {
    return sleep(clock, this.recorder.sim.random.pick([1, 1, 100, 3000]));
  }

  /** A founding may lose the claims. Then a tick is safe only if its runners and whoever began the new ledger agree on the time. */
  private schedule(channel: Channel, fail) {
    const { sim } = this.recorder;
    const noteSkew = () => this.skews.add(Math.round(channel.clock.wallMs() - sim.now));
    noteSkew();
    const job = async ({ scheduledAt, token }) => {
      const { founding } = channel.status();
      const run = { by: label(channel.self), founding };
      noteSkew();
      const earlier = this.ticks.get(+scheduledAt) ?? [];
      const twin = earlier.find((other) => other.founding === founding || this.skews.size === 1);
      if (twin) fail(new Error(`${twin.by} and ${run.by} both ran the tick ${scheduledAt.toISOString()}`));
      this.ticks.set(+scheduledAt, [...earlier, run]);
      const stopped = this.recorder.begin(channel, 'cron', token);
      await sleep(channel.clock, sim.random.pick([1, 1, 1, 1500]));
      stopped();
    };
    new Cron(channel, 'job', '* * * * * *', job, { lateMs: 4000 });
  }
}
