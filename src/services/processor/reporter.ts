import { isDeepStrictEqual } from 'node:util';
import { sleep } from '../../common/wait.ts';
import { putOwned, releaseOwned, uniqueId } from '../owned.ts';
import { explain } from '../remote-error.ts';
import type { TaskContext } from './attempt.ts';
import type { Hanging, Health } from './state.ts';
import type { StoreStatus } from './store.ts';

const REPORT_EVERY_MS = 1000;
const STATUS_TIMEOUT_MS = 5000;

type Context<T> = Omit<TaskContext<T>, 'handler'>;

/** Keeps this member's `Health` in the registry until the signal fires, so that any member can tell an operator. */
export async function reportHealth<T>(context: Context<T>, hanging: () => Hanging[], signal: AbortSignal) {
  const { channel, prefix, lease, state } = context;
  const key = `${prefix}health/${uniqueId(channel)}`;
  let written: Health | undefined;
  while (!signal.aborted) {
    const store = await askStore(context, signal);
    const { connection, error, depth, deadLetters } = store ?? {};
    // One member's counts are enough, and they may change all the time.
    const othersCount = state().health.some((other) => other.key < key && other.value.depth !== undefined);
    const counts = othersCount ? {} : { depth, deadLetters };
    const health: Health = { member: channel.self.name, connection, error, hanging: hanging(), ...counts };
    if (!signal.aborted && !isDeepStrictEqual(health, written)) {
      // A write that fails, as in a full registry, is tried again in the next round.
      written = await putOwned(channel, key, health, signal).then(
        () => health,
        () => undefined,
      );
    }
    await sleep(channel.clock, REPORT_EVERY_MS, signal);
  }
  await releaseOwned(channel, key, lease);
}

async function askStore<T>({ store, state }: Context<T>, signal: AbortSignal): Promise<StoreStatus | undefined> {
  try {
    return await store.status?.({ signal, timeoutMs: STATUS_TIMEOUT_MS, deadLetters: state().settings.deadLetter });
  } catch (error) {
    return { connection: 'disconnected', error: explain(error) };
  }
}
