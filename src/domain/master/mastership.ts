import { CoterieError, usageError } from '../../common/errors.ts';
import type { Term } from '../../common/term.ts';
import type { WaitOptions } from '../../common/wait.ts';
import { Seat, type SeatWrite } from '../../services/seat/seat.ts';
import type { LocalCopy } from '../copy/local-copy.ts';
import type { Listener } from '../http/listener.ts';
import { KEYS } from '../keys.ts';
import type { Settings } from '../options.ts';
import { type DomainState, type DomainWatcher, type Host, servingMaster } from '../watcher.ts';
import { candidatesIn, elect, type Handover, namesOf, objectionToVersion } from './election.ts';
import { MasterTerm } from './master-term.ts';
import type { Push } from './push.ts';

/** In failure time-outs: how long a move of the master may take by default. Changes wait meanwhile. */
const MOVE_TIMEOUTS = 10;

/** The parts of a host that its mastership works with. */
export interface MastershipSetup {
  readonly watcher: DomainWatcher;
  readonly localCopy: LocalCopy;
  readonly settings: Settings;
  readonly listener: Listener | undefined;
  /** Closes the host. */
  fail(error: Error): void;
}

/** A candidate's contest for the seat, by the rules of `elect`, and the terms that it wins. */
export class Mastership {
  /** The configuration that this host brings along to its first election. */
  push: Push | undefined;
  /** While an operator moves the master off this host. It goes into the host's record, where `elect` finds it. */
  handover: Handover | undefined;
  readonly #setup: MastershipSetup;
  readonly #seat: Seat;
  #masterTerm: MasterTerm | undefined;

  constructor(setup: MastershipSetup) {
    const { watcher } = setup;
    const { channel, observer, closing } = watcher;
    this.#setup = setup;
    this.#seat = new Seat({
      channel,
      observer,
      closing,
      key: KEYS.seat,
      label: 'master of the domain',
      service: { start: (term) => this.#start(term), stop: () => this.#stop() },
      rules: {
        claim: () => this.#claim(watcher.latest),
        whyStepDown: () => (this.#wins(watcher.latest) ? undefined : 'This host is no longer elected'),
      },
    });
  }

  /** While this host may act as master. It reads the clock. */
  get masterTerm(): MasterTerm | undefined {
    return this.#seat.term && this.#masterTerm;
  }

  /** Claims the seat or steps down, if that is due. */
  review(): void {
    this.#seat.review();
  }

  /** Once this host is elected with a push, brings the content that the push needs to a majority. */
  async preparePush(push: Push): Promise<void> {
    const { watcher, localCopy } = this.#setup;
    await watcher.until((domain) => push.pending && this.#mayClaim(domain) && !push.isPrepared(domain));
    await push.prepare(localCopy.store);
  }

  /** Ends `masterTerm` in favour of the candidate of this name, and resolves once that one serves. */
  async moveTo(name: string, masterTerm: MasterTerm, { signal, timeoutMs }: WaitOptions): Promise<void> {
    const { watcher } = this.#setup;
    const successor = successorNamed(name, watcher.latest);
    if (successor.id === watcher.channel.self.id) return;
    const { token } = masterTerm.term;
    const over = (domain: DomainState) => {
      const master = servingMaster(domain);
      const successorLeft = !candidatesIn(domain).some(({ id }) => id === successor.id);
      return (successorLeft || master?.serving !== token) && master;
    };
    const limit = { signal, timeoutMs: timeoutMs ?? MOVE_TIMEOUTS * watcher.channel.failureTimeoutMs };
    // A change that came after the handover would leave the successor stale, and another would be elected.
    const master = await masterTerm.betweenChanges(limit, `moving the master to ${name}`, (deadline) => {
      this.#setHandover({ to: successor.id, token });
      return watcher.until(over, deadline).finally(() => this.#setHandover(undefined));
    });
    if (master.id === successor.id) return;
    throw new CoterieError('NOT_APPLIED', `${name} could not take over. The master is ${master.name}`);
  }

  /** Once the host is closing: resolves when its term has ended. */
  stopped(): Promise<void> {
    return this.#seat.stopped();
  }

  /** Once the host is closing: frees the seat, which may take until the next primary view. */
  withdraw(): Promise<void> {
    return this.#seat.withdraw();
  }

  #setHandover(handover: Handover | undefined): void {
    this.handover = handover;
    this.#setup.watcher.wake();
  }

  #wins(domain: DomainState): boolean {
    const { blocked, self } = this.#setup.watcher.channel;
    return elect({ ...domain, blocked }).winner?.id === self.id;
  }

  #mayClaim(domain: DomainState): boolean {
    return domain.incumbent === undefined && this.#setup.localCopy.checked && this.#wins(domain);
  }

  /** The claim holds only if the configuration is still the one on this host's disk. */
  #claim(domain: DomainState): SeatWrite | undefined {
    if (!this.#mayClaim(domain)) return undefined;
    const unchanged = { key: KEYS.config, version: domain.stamp || undefined };
    if (!this.push?.pending) return { if: [unchanged] };
    const pushed = this.push.write(domain);
    return pushed && { ...pushed, if: [unchanged, ...(pushed.if ?? [])] };
  }

  async #start(term: Term): Promise<void> {
    const { watcher, localCopy, settings, listener, fail } = this.#setup;
    await watcher.until((domain) => localCopy.written?.stamp === domain.stamp, term.signal);
    await listener?.open(term.signal);
    this.#masterTerm = new MasterTerm(watcher, localCopy.store, settings, term);
    this.#masterTerm.prune().catch(fail);
    watcher.wake();
  }

  /** The port closes before the seat is free, so that the next master can take the same one. */
  #stop(): void {
    this.#masterTerm = undefined;
    this.#setup.listener?.close();
  }
}

function successorNamed(name: string, domain: DomainState): Host {
  const candidates = candidatesIn(domain);
  const successor = candidates.find((candidate) => candidate.name === name);
  if (!successor) throw usageError(`${name} is not a running candidate that votes. Those are ${namesOf(candidates)}`);
  const objection = successor.draining ? 'it is drained' : objectionToVersion(successor, domain);
  if (objection && successor !== domain.self) throw usageError(`${name} cannot be master: ${objection}`);
  return successor;
}
