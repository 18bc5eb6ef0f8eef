import type { OperatorCall, PastView } from '../channel/operator.ts';
import { Scope } from '../common/scope.ts';
import { sleep } from '../common/wait.ts';
import type { AnyChannel } from '../services/service.ts';
import { KINDS } from '../services/singleton/records.ts';
import { countersOf, someOf } from './inventory.ts';
import { locksOf } from './locks.ts';
import { mapsOf } from './maps.ts';
import { type Report, reportOn } from './report.ts';

/** After an update, a member rests this many times as long as it took, so a follower takes a small share of its time. */
const REST_FACTOR = 20;
const LONGEST_REST_MS = 5000;
/** A counter may change all the time. */
const BUSY_REST_MS = 100;

/** The kinds of registry entries that a report draws on. */
const REPORTED = [...KINDS, 'shards', 'processor', 'drain', 'domain', 'restore'];

function updateOn(channel: AnyChannel, report: Report, views: readonly PastView[], everything: boolean) {
  return {
    report,
    /** Those since the last update; in the first, all that the member remembers. */
    views,
    counters: someOf(everything ? countersOf(channel) : []),
    locks: someOf(everything ? locksOf(channel) : []),
    maps: someOf(everything ? mapsOf(channel) : []),
  };
}

export type Update = ReturnType<typeof updateOn>;

/** Pushes an update at once, and then after each change, until the operator hangs up. */
export async function follow(channel: AnyChannel, { everything }: { everything: boolean }, call: OperatorCall) {
  const { clock, operator, registry } = channel;
  let unchanged = new Scope();
  const onChange = () => unchanged.end();
  const kinds = [...REPORTED, 'blocked', ...(everything ? ['counter', 'lock', 'semaphore', 'map'] : [])];
  const unwatch = kinds.map((kind) => registry.watchBatches(`${kind}/`, onChange));
  channel.on('view', onChange).on('lease', onChange).on('drain', onChange);
  try {
    for (let lastSent: PastView | undefined; !call.signal.aborted; ) {
      const startedAt = clock.now();
      unchanged = new Scope(call.signal, channel.lease?.signal);
      const report = await reportOn(channel);
      const { history } = operator;
      call.push(updateOn(channel, report, history.slice(history.indexOf(lastSent as PastView) + 1), everything));
      lastSent = history.at(-1);
      const restMs = Math.min(REST_FACTOR * (clock.now() - startedAt), LONGEST_REST_MS);
      await sleep(clock, Math.max(restMs, everything ? BUSY_REST_MS : 0), call.signal);
      await sleep(clock, Infinity, unchanged.signal);
    }
  } finally {
    channel.off('view', onChange).off('lease', onChange).off('drain', onChange);
    for (const stop of unwatch) stop();
    unchanged.end();
  }
}
