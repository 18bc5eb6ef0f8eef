import type { Member } from '../channel/view.ts';
import type { CoterieError } from '../common/errors.ts';
import type { Term } from '../common/term.ts';
import type { WaitOptions } from '../common/wait.ts';
import { type AnyChannel, Service } from './service.ts';
import { Singleton } from './singleton/singleton.ts';

/** The events of a `LeaderElection`, with their listeners' arguments. */
export interface ElectionEvents {
  /** This member's term began. */
  elected: [term: Term];
  /** Once for each `elected`, as the term's signal fires. */
  revoked: [reason: CoterieError];
  /** On every member. */
  leader: [member: Member | undefined];
}

/** The oldest member with an open election of this name leads. */
export class LeaderElection extends Service<ElectionEvents> {
  readonly #singleton: Singleton;

  constructor(channel: AnyChannel, name = 'default') {
    super(channel, 'election', name);
    const start = (term: Term) => {
      term.signal.addEventListener('abort', () => this.emit('revoked', term.signal.reason));
      this.emit('elected', term);
    };
    this.#singleton = new Singleton(channel, name, { start }, 'election');
    this.#singleton.on('provider', (member) => this.emit('leader', member));
  }

  /** Reads the clock, so it is right even on the first read after a pause. */
  get isLeader(): boolean {
    return this.#singleton.isPrimary;
  }

  /** The member that leads. Undefined during a failover, and on a member that is cut off. */
  get leader(): Member | undefined {
    return this.#singleton.primaryProvider;
  }

  /** This member's, while it leads. */
  get term(): Term | undefined {
    return this.#singleton.term;
  }

  /** If this member leads, it hands over to the next, and stays in the election. */
  async resign(options?: WaitOptions): Promise<void> {
    if (this.isLeader) await this.#singleton.resign(options);
  }

  /** Leaves the election, and hands over if this member leads. */
  override close(): Promise<void> {
    return this.#singleton.close();
  }
}
