import { createHash } from 'node:crypto';
import type { Transaction } from '../../channel/registry.ts';
import { CoterieError, hasCode } from '../../common/errors.ts';
import { type ConfigRevision, revisionOf } from '../config/config.ts';
import { loadFile, parseConfig } from '../config/config-file.ts';
import type { ContentStore } from '../content/content-store.ts';
import { addToCatalogue, awaitMajority, stillListed } from '../content/replication.ts';
import { configEntry, type DomainState, type DomainWatcher, type HostRecord, KEYS } from '../watcher.ts';
import { objectionToFirst, rivalry } from './election.ts';

export interface Proposal extends ConfigRevision {
  /** Of the file that it came from. The domain remembers it, so that a restart with the same file does nothing. */
  readonly fingerprint?: string;
}

export function proposalIn(path: string): Proposal {
  const bytes = loadFile(path);
  return { ...revisionOf(0, parseConfig(bytes, path)), fingerprint: createHash('sha256').update(bytes).digest('hex') };
}

/** A configuration that enters the domain with its host's election, in one transaction, or else fails the start. */
export class Push {
  readonly #watcher: DomainWatcher;
  readonly #proposal: Proposal;
  #pending = true;
  #rival: string | undefined;

  constructor(watcher: DomainWatcher, proposal: Proposal) {
    this.#watcher = watcher;
    this.#proposal = proposal;
  }

  /** False once it is in the domain, from this start or an earlier one. */
  get pending(): boolean {
    const { fingerprint } = this.#proposal;
    if (fingerprint && this.#watcher.channel.registry.peek(KEYS.pushed(fingerprint))) this.#pending = false;
    return this.#pending;
  }

  /** Resolves once the push is over, and rejects if this host cannot be elected first. */
  async watch(): Promise<void> {
    const { channel } = this.#watcher;
    await this.#watcher.until(() => true);
    if (!this.pending) {
      const message = 'The file of electFirst has been pushed before, and has no effect. Any edit makes it a new one';
      return channel.logger.warn({ member: channel.self.name }, message);
    }
    // A rival withdraws as soon as it sees this host. Both must fail, so even a glimpse of it counts.
    const unwatch = channel.registry.watch<HostRecord>(KEYS.host(''), ({ entry, previous }) => {
      const owner = [entry, previous].find((seen) => seen?.value.pushing && seen.owner !== channel.self.id)?.owner;
      if (owner && channel.registry.peek(KEYS.host(channel.self.id))) {
        this.#rival ??= channel.member(owner)?.name ?? 'another host';
      }
    });
    await this.#watcher.until((domain) => !this.pending || this.check(domain)).finally(unwatch);
  }

  /** Throws if this host cannot be elected first. */
  check(domain: DomainState): void {
    const objection = domain.self && (this.#rival ? rivalry(this.#rival) : objectionToFirst(domain.self, domain));
    if (objection) throw this.#failure(objection);
  }

  /** Brings the content to a majority, some of which only this host may still have. */
  async prepare(store: ContentStore, signal: AbortSignal): Promise<void> {
    const { references } = this.#proposal;
    try {
      for (const hash of references) {
        const size = store.sizeOf(hash);
        if (size !== undefined) await addToCatalogue(this.#watcher, { hash, size }, signal);
      }
      await awaitMajority(this.#watcher, store, references, signal);
    } catch (error) {
      throw hasCode(error, 'NO_CONTENT')
        ? this.#failure(`its configuration lacks content. ${(error as Error).message}`)
        : error;
    }
  }

  transaction(domain: DomainState): Required<Pick<Transaction, 'if' | 'put'>> {
    const { config } = domain;
    const { revision, text, references, fingerprint } = this.#proposal;
    const same = !fingerprint && revision === config.revision && text === config.text;
    const next = same ? revision : Math.max(revision, config.revision + 1);
    const spent = fingerprint ? [{ key: KEYS.pushed(fingerprint), value: next }] : [];
    return { if: stillListed(domain, references), put: [configEntry(next, text), ...spent] };
  }

  done(): void {
    this.#pending = false;
  }

  #failure(objection: string): CoterieError {
    return new CoterieError(
      'DOMAIN_REFUSED',
      `${this.#watcher.channel.self.name} must be elected first, but ${objection}`,
    );
  }
}
