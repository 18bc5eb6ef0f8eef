import type { Petition } from '../../protocols/primary/messages.ts';
import { CoterieError } from '../common/errors.ts';
import { A_NAME, readName } from '../common/names.ts';
import { countdown, type WaitOptions, waitOf } from '../common/wait.ts';
import type { Channel } from './channel.ts';
import { FIELDS, MAX_VOTERS } from './fields.ts';

const DEFAULT_TIMEOUTS = 10;

type Subject = Pick<
  Channel,
  'clock' | 'failureTimeoutMs' | 'logger' | 'ready' | 'requireQuorum' | 'status' | 'until' | 'view' | 'voters'
>;

/** The options of `forcePrimary()`. */
export interface ForceOptions extends WaitOptions {
  /**
   * With `voters`: the names of the members that may vote afterwards. By default, the voters that are in the view; or
   * if there is none, every member that has a data folder.
   */
  voters?: readonly string[] | undefined;
}

/** Changes to who may be primary. They work from any member. */
export class Admin {
  readonly #channel: Subject;
  readonly #petition: (petition: Petition) => void;

  /** @internal */
  constructor(channel: Subject, petition: (petition: Petition) => void) {
    this.#channel = channel;
    this.#petition = petition;
  }

  /**
   * Makes this member's view primary, whatever it lacks. Only for when the missing members are gone for good: if they
   * still run there are two leaders, and whatever only they knew is lost.
   */
  async forcePrimary(options: ForceOptions = {}): Promise<void> {
    const channel = this.#channel;
    const wait = waitOf(options, 'voters');
    const voters = options.voters === undefined ? undefined : FIELDS.voters.read(options.voters);
    if (options.voters !== undefined && !(voters && channel.voters)) {
      throw new CoterieError(
        'INVALID_ARGUMENT',
        `The option voters is for a cluster with voters, and takes ${FIELDS.voters.takes}`,
      );
    }
    channel.requireQuorum();
    if (channel.view.members.length === 0) {
      throw new CoterieError('NOT_CONNECTED', 'Await connect() before forcing a view');
    }
    if (!channel.status().primary) {
      channel.logger.warn({ view: channel.view.id }, `Forcing ${channel.view} to be primary`);
    }
    await this.#insist({ force: true, voters }, () => channel.status().primary, wait, 'forcing the view to be primary');
  }

  /** The new voter counts once a member with that name and a `dataDir` has joined. */
  addVoter(name: string, options: WaitOptions = {}): Promise<void> {
    return this.#amend(name, true, options);
  }

  /** Takes a voter off the list. It is refused if no running majority would be left. */
  removeVoter(name: string, options: WaitOptions = {}): Promise<void> {
    return this.#amend(name, false, options);
  }

  async #amend(given: string, add: boolean, options: WaitOptions): Promise<void> {
    const channel = this.#channel;
    const name = readName(given);
    const refuse = (why: string) => new CoterieError('INVALID_ARGUMENT', why);
    if (name === undefined) throw refuse(`A voter has ${A_NAME}`);
    const left = countdown(channel.clock, options);
    await channel.ready(this.#bound(left()));
    const { voters } = channel.status();
    if (!voters) throw refuse('This cluster has no voters');
    const listed = () => channel.status().voters?.some((voter) => voter.name === name);
    if (listed() === add) return;
    const joined = channel.view.members.some((member) => member.name === name);
    const after = add ? [...voters, { name, voting: joined }] : voters.filter((voter) => voter.name !== name);
    if (after.length > MAX_VOTERS) throw refuse(`A cluster may have ${MAX_VOTERS} voters`);
    if (2 * after.filter((voter) => voter.voting).length <= after.length) {
      throw refuse('After this change, no majority of the voters would be running. Start more of them first');
    }
    const petition = add ? { force: false, add: name } : { force: false, remove: name };
    await this.#insist(petition, () => listed() === add, left(), `${add ? 'adding' : 'removing'} the voter ${name}`);
  }

  /** A petition may be lost, or meet a view change, so it is repeated ever more slowly. */
  async #insist(petition: Petition, granted: () => boolean, options: WaitOptions, what: string): Promise<void> {
    const { clock, failureTimeoutMs } = this.#channel;
    let cancel = () => {};
    const ask = (againMs: number) => {
      // The view change that it causes would start a copy of the state anew.
      if (this.#channel.status().reason !== 'catching-up') this.#petition(petition);
      cancel = clock.after(againMs, () => ask(1.5 * againMs));
    };
    const limit = this.#bound(options);
    if (!granted()) ask(failureTimeoutMs / 4);
    await this.#channel.until(granted, limit, what).finally(() => cancel());
  }

  #bound(options: WaitOptions): WaitOptions {
    const { signal, timeoutMs } = waitOf(options);
    return { signal, timeoutMs: timeoutMs ?? DEFAULT_TIMEOUTS * this.#channel.failureTimeoutMs };
  }
}
