import { CoterieError } from '../../../common/errors.ts';
import type { Term } from '../../../common/term.ts';
import { Channel } from '../../../node-channel.ts';
import { Cron } from '../../../services/cron/cron.ts';
import type { CronRun } from '../../../services/cron/options.ts';
import { Singleton } from '../../../services/singleton/singleton.ts';
import { channelOptions, clusterOf } from '../../flags.ts';
import type { RunFlags } from './command.ts';
import type { Right } from './execution.ts';
import { runOnce } from './once.ts';
import { trackListeningSockets } from './sockets.ts';
import type { Wrapper } from './wrapper.ts';

/** As a share of the failure time-out. The others go on no sooner than 0.2 of it after a lease has ended. */
const NOTICE_SHARE = 1 / 8;

type RightOf = (term: Term) => Right;

/** Joins the cluster, and stays a member until the wrapper has finished. */
export async function runInCluster(wrapper: Wrapper, flags: RunFlags): Promise<void> {
  const cluster = clusterOf(flags);
  const sockets = trackListeningSockets();
  // The guard must inherit the sockets, which are tracked on this thread. The work runs in another process anyway.
  const channel = new Channel({ ...channelOptions(flags), guest: flags.once, thread: false });
  const rightOf: RightOf = ({ signal }) => {
    const { lease } = channel;
    const noticeMs = channel.failureTimeoutMs * NOTICE_SHARE;
    return { signal, noticeMs, sockets: sockets(), remainingMs: () => lease?.remainingMs ?? 0 };
  };
  let last: ReturnType<Wrapper['run']> | undefined;
  const runTick = async (run: CronRun) => {
    // After a forced abort, the last run may not have been killed yet.
    await Promise.allSettled([last]);
    last = wrapper.run(rightOf(run), run.token, { COTERIE_SCHEDULED_AT: run.scheduledAt.toISOString() });
    const outcome = await last;
    // So that the job's history shows it.
    if (outcome?.code && !run.signal.aborted) throw new Error(`The program exited with code ${outcome.code}`);
  };
  if (flags.once) channel.requireQuorum();
  else if (flags.cron === undefined) keepRunning(channel, wrapper, rightOf);
  else new Cron(channel, wrapper.name, flags.cron, runTick, { timezone: flags.timezone });

  if (wrapper.finished.aborted) return channel.close();
  const closed = new Promise<Error | undefined>((resolve) => channel.once('close', resolve));
  wrapper.finished.addEventListener('abort', () => void channel.close());
  try {
    await channel.connect(cluster);
  } catch (error) {
    await channel.close();
    if (wrapper.finished.aborted) return;
    throw error;
  }
  const { why, help } = channel.status();
  wrapper.say('waiting', `stands by in ${cluster}${channel.view.primary ? '' : `. ${why} ${help}`}`);
  // A channel that fails says more than the lock's CLOSED.
  if (flags.once)
    await runOnce(channel, wrapper, rightOf).catch(async (error) => {
      await channel.close();
      throw (await closed) ?? error;
    });
  const failure = await closed;
  if (failure) throw failure;
}

function keepRunning(channel: Channel, wrapper: Wrapper, rightOf: RightOf): void {
  new Singleton(channel, wrapper.name, {
    // The seat is not given up before `start` has returned.
    async start(term) {
      const outcome = await wrapper.run(rightOf(term), term.token);
      if (!outcome || term.signal.aborted) return;
      // The term outlived the program, so it is passed on.
      if (outcome.type === 'cut-short') throw new CoterieError('NOT_RUNNING', `It was stopped, as ${outcome.why}`);
      wrapper.finish(outcome.code);
    },
  });
}
