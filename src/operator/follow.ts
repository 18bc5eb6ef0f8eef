import { Scope } from '../scope.ts';
import type { AnyChannel } from '../services/service.ts';
import { KINDS } from '../services/singleton/records.ts';
import { countersOf, locksOf, someOf } from './inventory.ts';
import type { OperatorCall, PastView } from './operator.ts';
import { reportOn } from './report.ts';

/** After an update, a member rests this many times as long as it took, so a follower takes a small share of its time. */
const REST_FACTOR = 20;
/** A counter may change all the time. */
const BUSY_REST_MS = 100;

function updateOn(channel: AnyChannel, views: readonly PastView[], everything: boolean) {
  return {
    report: reportOn(channel),
    /** Those since the last update; in the first, all that the member remembers. */
    views,
    counters: someOf(everything ? countersOf(channel) : []),
    locks: someOf(everything ? locksOf(channel) : []),
  };
}

export type Update = ReturnType<typeof updateOn>;

/** Pushes an update at once, and then after each change, until the operator hangs up. */
export async function follow(channel: AnyChannel, { everything }: { everything: boolean }, call: OperatorCall) {
  const { clock, operator, registry } = channel;
  let lastSent: PastView | undefined;
  let restUntil = 0;
  let cancel: (() => void) | undefined;
  let leased: Scope | undefined;

  const send = () => {
    const startedAt = clock.now();
    const { history } = operator;
    cancel = undefined;
    call.push(updateOn(channel, history.slice(history.indexOf(lastSent as PastView) + 1), everything));
    lastSent = history.at(-1);
    restUntil = clock.now() + Math.max(REST_FACTOR * (clock.now() - startedAt), everything ? BUSY_REST_MS : 0);
  };
  const changed = () => {
    if (!call.signal.aborted) cancel ??= clock.after(restUntil - clock.now(), send);
  };
  const onLease = () => {
    leased?.end();
    leased = new Scope(channel.lease?.signal);
    leased.signal.addEventListener('abort', changed);
    changed();
  };

  const kinds = [...KINDS, ...(everything ? ['counter', 'lock', 'processor'] : [])];
  const unwatch = kinds.map((kind) => registry.watch(`${kind}/`, changed));
  channel.on('view', changed).on('lease', onLease);
  onLease();
  await new Promise((resolve) => call.signal.addEventListener('abort', resolve));
  channel.off('view', changed).off('lease', onLease);
  for (const stop of unwatch) stop();
  leased?.end();
  cancel?.();
}
