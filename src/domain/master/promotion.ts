import { invalid } from '../../common/options.ts';
import type { SavedConfig } from '../copy/copy-file.ts';
import type { Settings } from '../options.ts';
import type { DomainWatcher } from '../watcher.ts';
import type { PushedConfig } from './push.ts';

/**
 * For a fixed master at its start. If it was told to promote its copy, it makes itself the only voter and gives that
 * copy to push. The copy of a fixed master needs no promotion, so the option does nothing on a restart.
 */
export async function promotion(
  watcher: DomainWatcher,
  { promote }: Settings,
  copy: SavedConfig | undefined,
): Promise<PushedConfig | undefined> {
  const { channel, closing: signal } = watcher;
  const { admin, self } = channel;
  if (!promote && copy?.role === 'ordinary') {
    throw invalid('The data folder holds a backup. Set the option promote to make it the configuration of the domain');
  }
  if (promote && !copy) throw invalid('The option promote needs a backup in the data folder, and there is none');
  if (!promote || !copy || copy.role === 'fixed') return undefined;

  // The journal still names the old voters. If they are running, the view is primary and this host is refused.
  if (!channel.view.primary) await admin.forcePrimary({ voters: [self.name], signal });
  const { voters } = await watcher.until((domain) => domain);
  if (!voters.includes(self.name)) return copy;
  // The view was primary by itself if this host is one of several voters, as a former candidate is.
  for (const voter of voters) if (voter !== self.name) await admin.removeVoter(voter, { signal });
  return copy;
}
