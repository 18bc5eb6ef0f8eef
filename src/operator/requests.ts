import type { OperatorCall } from '../channel/operator.ts';
import { CoterieError } from '../common/errors.ts';
import { Counter } from '../services/counter.ts';
import type { AnyChannel } from '../services/service.ts';
import { beginBackup, nextPage } from './backup.ts';
import { type CronInput, collectCrons, operateCron } from './cron.ts';
import { type DrainInput, operateDrain } from './drain.ts';
import { follow } from './follow.ts';
import { collectSingletons, countersOf, processorsOf, someOf } from './inventory.ts';
import { locksOf } from './locks.ts';
import { mapsOf } from './maps.ts';
import { awaitLease, requirePrimary } from './primary.ts';
import { operateProcessor, type ProcessorInput } from './processors.ts';
import { type ReportOptions, reportOn } from './report.ts';
import { restoreStep } from './restore.ts';
import { operateSingleton, type SingletonInput } from './singletons.ts';
import { describeState } from './state.ts';
import { operateVoters, type VotersInput } from './voters.ts';

export type Request = (channel: AnyChannel, input: never, call: OperatorCall) => unknown;

/** For what needs a primary view. */
function primary<Input, Result>(work: (channel: AnyChannel, input: Input, signal: AbortSignal) => Result) {
  return async (channel: AnyChannel, input: Input, { signal }: OperatorCall) => {
    await requirePrimary(channel, signal);
    return work(channel, input, signal);
  };
}

/** What every member answers. */
export const requests = {
  async status(channel, options: ReportOptions | null, { signal }) {
    await awaitLease(channel, signal);
    return reportOn(channel, options ?? {});
  },

  follow,

  singletons: primary(async (channel) => ({ singletons: await collectSingletons(channel) })),

  singleton: primary((channel, input: SingletonInput, signal) => operateSingleton(channel, input, signal)),

  crons: primary(async (channel) => {
    const { crons, total } = await collectCrons(channel);
    return { crons, total };
  }),

  cron: primary((channel, input: CronInput, signal) => operateCron(channel, input, signal)),

  processors: primary((channel) => ({ processors: processorsOf(channel) })),

  processor: primary((channel, input: ProcessorInput, signal) => operateProcessor(channel, input, signal)),

  locks: primary((channel, { name }: { name?: string | undefined }) => {
    const { items, total } = someOf(locksOf(channel).filter((queue) => (name ?? queue.name) === queue.name));
    return { locks: items, total };
  }),

  maps: primary((channel) => {
    const { items, total } = someOf(mapsOf(channel));
    return { maps: items, total };
  }),

  drain: (channel, input: DrainInput, { signal }) => operateDrain(channel, input, signal),

  counters: primary((channel) => {
    const { items, total } = someOf(countersOf(channel));
    return { counters: items, total };
  }),

  counter: primary(async (channel, { name, add }: { name: string; add?: number }, signal) => {
    const counter = new Counter(channel, name, { volatile: !channel.durable });
    return {
      name: counter.name,
      value: await (add === undefined ? counter.get({ signal }) : counter.add(add, { signal })),
    };
  }),

  state: (channel, _, { signal }) => describeState(channel, signal),

  backup: primary(beginBackup),

  backupPage: nextPage,

  restore: primary(restoreStep),

  voters: (channel, input: VotersInput, { signal }) => operateVoters(channel, input, signal),

  /** What `force-primary` needs to know of each member, to say who will vote. Null without `voters`. */
  async voting({ voters, dataDir, self }) {
    return voters ? { hasDisk: dataDir !== undefined, named: voters.includes(self.name) } : null;
  },

  /** The operator has confirmed certain members, and no others. */
  async forcePrimary(channel, { memberIds, voters }: { memberIds: string[]; voters?: string[] }, { signal }) {
    if (`${channel.view.members.map(({ id }) => id)}` !== `${memberIds}`) {
      throw new CoterieError('NOT_APPLIED', `The view has changed to ${channel.view}, so nothing was forced`);
    }
    await channel.admin.forcePrimary({ signal, voters });
    return reportOn(channel);
  },
} satisfies Record<string, Request>;

type Requests = typeof requests;
export type ResultOf<R extends keyof Requests> = Requests[R] extends (...given: never) => Promise<infer T>
  ? Awaited<T>
  : never;
