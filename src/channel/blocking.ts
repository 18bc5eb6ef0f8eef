import { BLOCKED_PREFIX, type Command, takeClaim } from './boundary.ts';
import type { Channel } from './channel.ts';

/** Which members' applications are blocked, as their stacks have written it into the registry. */
export class Blocking {
  /** Their ids. The set is replaced and never changed, so that what was computed from it can be cached. */
  members: ReadonlySet<string> = new Set();
  readonly #post: (command: Command) => void;

  constructor(channel: Pick<Channel, 'registry' | 'emit'>, post: (command: Command) => void) {
    this.#post = post;
    channel.registry.watchBatches(BLOCKED_PREFIX, () => {
      this.members = new Set(channel.registry.peekKeys(BLOCKED_PREFIX).map((key) => key.slice(BLOCKED_PREFIX.length)));
      channel.emit('blocked');
    });
  }

  /** Lets the stack delete an entry if this application blocks. The returned function takes it back, if it still can. */
  offer(key: string): () => boolean {
    // A message would not do: the application may block just after it has begun to act, with the message unsent.
    const claim = new SharedArrayBuffer(4);
    this.#post({ type: 'yield', key, claim });
    return () => {
      this.#post({ type: 'yield', key, claim: null });
      return takeClaim(claim);
    };
  }
}
