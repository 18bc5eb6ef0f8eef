import type { CoterieError } from '../common/errors.ts';
import type { Lease } from './lease.ts';
import type { Message } from './topics.ts';
import type { View } from './view.ts';

/** The events of a channel, with their listeners' arguments. */
export interface ChannelEvents<T> {
  /** This member installed a new view. */
  view: [view: View];
  /** A message from `send()` arrived, which may be this member's own. */
  message: [message: Message<T>];
  /** This member may act from now on, until the lease's signal fires. */
  lease: [lease: Lease];
  /** A new founding began: the registry may have lost acknowledged writes. */
  reset: [founding: string];
  /** This member began to drain, or takes work again. */
  drain: [draining: boolean];
  /** `channel.blocked` has changed. */
  blocked: [];
  /** With an error if the channel closed by itself, as it does when its disk fails. */
  close: [error: CoterieError | undefined];
}
