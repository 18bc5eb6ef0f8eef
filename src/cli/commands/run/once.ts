import { hasCode } from '../../../common/errors.ts';
import type { Term } from '../../../common/term.ts';
import type { Channel } from '../../../node-channel.ts';
import { Lock } from '../../../services/lock/lock.ts';
import { EXIT } from '../../exit.ts';
import type { Right } from './execution.ts';
import type { Wrapper } from './wrapper.ts';

/** Waits for the lock of the wrapper's name, runs the program under it, and finishes the wrapper. */
export async function runOnce(channel: Channel, wrapper: Wrapper, rightOf: (term: Term) => Right): Promise<void> {
  const { finished: signal } = wrapper;
  const underLock = async (hold: Term) => {
    const outcome = await wrapper.run(rightOf(hold), hold.token);
    return outcome?.type === 'exited' && !hold.signal.aborted ? outcome.code : EXIT.notPrimary;
  };
  try {
    wrapper.finish(await new Lock(channel, wrapper.name).run(underLock, { signal }));
  } catch (error) {
    if (hasCode(error, 'LOCK_LOST')) wrapper.finish(EXIT.notPrimary);
    else if (!signal.aborted) throw error;
  }
}
