import type { Lease } from '../../channel/lease.ts';
import { Scope } from '../../common/scope.ts';
import type { LocalCopy } from '../copy/local-copy.ts';
import type { Settings } from '../options.ts';
import { type DomainState, type DomainWatcher, KEYS } from '../watcher.ts';
import { elect } from './election.ts';
import { MasterTerm } from './master-term.ts';
import type { Push } from './push.ts';

export interface Office {
  /** Before this host counts as master. */
  open(signal: AbortSignal): Promise<void>;
  /** Before the next one can. */
  close(): void;
}

/**
 * Takes the seat when the rules elect this host, and gives it up when they no longer do. The claim is one
 * transaction with the check that the configuration is still the one on this host's disk.
 */
export class Mastership {
  readonly #watcher: DomainWatcher;
  readonly #localCopy: LocalCopy;
  readonly #settings: Settings;
  readonly #office: Office | undefined;
  #held: { masterTerm: MasterTerm; lease: Lease } | undefined;

  constructor(watcher: DomainWatcher, localCopy: LocalCopy, settings: Settings, office: Office | undefined) {
    this.#watcher = watcher;
    this.#localCopy = localCopy;
    this.#settings = settings;
    this.#office = office;
  }

  /** Reads the clock. */
  get masterTerm(): MasterTerm | undefined {
    const held = this.#held;
    return held?.lease.valid && !held.masterTerm.term.signal.aborted ? held.masterTerm : undefined;
  }

  /** One try for the seat, and the term that follows. */
  async contend(push: Push | undefined): Promise<void> {
    const { channel, closing } = this.#watcher;
    const sits = ({ seat }: DomainState) => seat?.owner === channel.self.id;
    await this.#watcher.until((domain) => sits(domain) || this.#mayClaim(domain));
    const { lease } = channel;
    const { latest } = this.#watcher;
    if (!lease) return;
    if (sits(latest)) {
      // From a term that is over, or a claim whose answer was lost.
      const mine = { key: KEYS.seat, version: latest.seat?.version };
      return void (await channel.registry.transact({ if: [mine], delete: [KEYS.seat] }, { signal: closing }));
    }
    const scope = new Scope(lease.signal, closing);
    try {
      const token = await this.#claim(push?.pending ? push : undefined, scope.signal);
      if (token !== undefined) await this.#hold(token, lease, scope);
    } catch (error) {
      if (!scope.signal.aborted) throw error;
    } finally {
      scope.end();
      this.#held = undefined;
      this.#office?.close();
      this.#watcher.wake();
    }
  }

  #wins(domain: DomainState): boolean {
    return elect(domain).winner?.id === this.#watcher.channel.self.id;
  }

  #mayClaim(domain: DomainState): boolean {
    return domain.incumbent === undefined && this.#localCopy.checked && this.#wins(domain);
  }

  async #claim(push: Push | undefined, signal: AbortSignal): Promise<number | undefined> {
    await push?.prepare(this.#localCopy.store, signal);
    const domain = this.#watcher.latest;
    push?.check(domain);
    if (!this.#mayClaim(domain)) return undefined;
    const pushed = push?.transaction(domain);
    const conditions = [
      { key: KEYS.seat, version: domain.seat?.version },
      { key: KEYS.config, version: domain.stamp || undefined },
    ];
    const token = await this.#watcher.channel.registry.transact(
      {
        if: [...conditions, ...(pushed?.if ?? [])],
        put: [{ key: KEYS.seat, value: null, owned: true }, ...(pushed?.put ?? [])],
      },
      { signal },
    );
    if (token !== undefined) push?.done();
    this.#watcher.wake();
    return token;
  }

  async #hold(token: number, lease: Lease, { signal }: Scope): Promise<void> {
    const watcher = this.#watcher;
    const deposed = (domain: DomainState) => domain.seat?.version !== token || !this.#wins(domain);
    await watcher.until((domain) => this.#localCopy.written?.stamp === domain.stamp || deposed(domain), signal);
    if (deposed(watcher.latest)) return;
    await this.#office?.open(signal);
    const masterTerm = new MasterTerm(watcher, this.#localCopy.store, this.#settings, { token, signal });
    this.#held = { masterTerm, lease };
    watcher.wake();
    await Promise.race([watcher.until(deposed, signal), masterTerm.prune()]);
  }
}
