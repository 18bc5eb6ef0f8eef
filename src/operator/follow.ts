import type { OperatorCall, PastView } from '../channel/operator.ts';
import { Scope } from '../common/scope.ts';
import { sleep } from '../common/wait.ts';
import type { AnyChannel } from '../services/service.ts';
import { KINDS } from '../services/singleton/records.ts';
import { collectSingletons, countersOf, locksOf, type SingletonReport, someOf } from './inventory.ts';
import { queuesOf } from './locks.ts';
import { reportOn } from './report.ts';

/** After an update, a member rests this many times as long as it took, so a follower takes a small share of its time. */
const REST_FACTOR = 20;
const LONGEST_REST_MS = 5000;
/** A counter may change all the time. */
const BUSY_REST_MS = 100;

function updateOn(channel: AnyChannel, singletons: SingletonReport[], views: readonly PastView[], everything: boolean) {
  return {
    report: reportOn(channel, singletons),
    /** Those since the last update; in the first, all that the member remembers. */
    views,
    counters: someOf(everything ? countersOf(channel) : []),
    locks: someOf(everything ? locksOf(channel) : []),
    semaphores: someOf(everything ? queuesOf(channel, 'semaphore') : []),
  };
}

export type Update = ReturnType<typeof updateOn>;

/** Pushes an update at once, and then after each change, until the operator hangs up. */
export async function follow(channel: AnyChannel, { everything }: { everything: boolean }, call: OperatorCall) {
  const { clock, operator, registry } = channel;
  let unchanged = new Scope();
  const onChange = () => unchanged.end();
  const kinds = [...KINDS, 'shards', 'drain', ...(everything ? ['counter', 'lock', 'semaphore', 'processor'] : [])];
  const unwatch = kinds.map((kind) => registry.watchBatches(`${kind}/`, onChange));
  channel.on('view', onChange).on('lease', onChange);
  try {
    for (let lastSent: PastView | undefined; !call.signal.aborted; ) {
      const startedAt = clock.now();
      unchanged = new Scope(call.signal, channel.lease?.signal);
      const singletons = await collectSingletons(channel);
      const { history } = operator;
      call.push(updateOn(channel, singletons, history.slice(history.indexOf(lastSent as PastView) + 1), everything));
      lastSent = history.at(-1);
      const restMs = Math.min(REST_FACTOR * (clock.now() - startedAt), LONGEST_REST_MS);
      await sleep(clock, Math.max(restMs, everything ? BUSY_REST_MS : 0), call.signal);
      await sleep(clock, Infinity, unchanged.signal);
    }
  } finally {
    channel.off('view', onChange).off('lease', onChange);
    for (const stop of unwatch) stop();
    unchanged.end();
  }
}
