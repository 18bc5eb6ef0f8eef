import { createHash } from 'node:crypto';
import { CoterieError, hasCode } from '../../common/errors.ts';
import type { SeatWrite } from '../../services/seat/seat.ts';
import { type ConfigRevision, revisionOf } from '../config/config.ts';
import { loadFile, parseConfigFile } from '../config/config-file.ts';
import { writesFor } from '../config/history.ts';
import type { ContentStore } from '../content/content-store.ts';
import { addToCatalogue, awaitMajority, stillListed } from '../content/replication.ts';
import { KEYS } from '../keys.ts';
import type { DomainState, DomainWatcher, HostRecord } from '../watcher.ts';
import { objectionToFirst, rivalry } from './election.ts';

/** The file of `electFirst`, or a backup that is promoted. */
export interface PushedConfig extends ConfigRevision {
  /** Of the file that it came from. The domain remembers it, so that a restart with the same file does nothing. */
  readonly fingerprint?: string;
}

/** Reads the file of `electFirst`. It replaces whatever the domain has, so the revision that it names does not count. */
export function readPushedConfig(path: string): PushedConfig {
  const bytes = loadFile(path);
  const fingerprint = createHash('sha256').update(bytes).digest('hex');
  return { ...revisionOf(0, parseConfigFile(bytes, path).text), fingerprint };
}

/** A configuration that enters the domain with its host's election, in one transaction, or else fails the start. */
export class Push {
  readonly #watcher: DomainWatcher;
  readonly #config: PushedConfig;
  #pending = true;
  #prepared = false;
  #rival: string | undefined;

  constructor(watcher: DomainWatcher, config: PushedConfig) {
    this.#watcher = watcher;
    this.#config = config;
  }

  /** False once it is in the domain, from this start or an earlier one. */
  get pending(): boolean {
    const { fingerprint } = this.#config;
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
    const isOver = (domain: DomainState) => {
      const objection = this.pending && this.#objection(domain);
      if (objection) throw this.#failure(objection);
      return !this.pending;
    };
    await this.#watcher.until(isOver).finally(unwatch);
  }

  /** Whether `prepare` has done its work, and the domain still lists the content. */
  isPrepared({ catalogue }: DomainState): boolean {
    return this.#prepared && this.#config.references.every((hash) => catalogue.has(hash));
  }

  /** Brings the content to a majority, some of which only this host may still have. */
  async prepare(store: ContentStore): Promise<void> {
    const watcher = this.#watcher;
    const { references } = this.#config;
    this.#prepared = false;
    try {
      for (const hash of references) {
        const size = store.sizeOf(hash);
        if (size !== undefined) await addToCatalogue(watcher, { hash, size }, watcher.closing);
      }
      await awaitMajority(watcher, store, references, watcher.closing);
    } catch (error) {
      throw hasCode(error, 'NO_CONTENT')
        ? this.#failure(`its configuration lacks content. ${(error as Error).message}`)
        : error;
    }
    this.#prepared = true;
    watcher.wake();
  }

  /** What goes with the claim of the seat. Undefined while no claim may be made. */
  write(domain: DomainState): SeatWrite | undefined {
    if (!this.isPrepared(domain) || this.#objection(domain)) return undefined;
    const { revision: own, text, references, fingerprint } = this.#config;
    const onWritten = () => {
      this.#pending = false;
    };
    const listed = stillListed(domain, references);
    if (!fingerprint && own === domain.config.revision && text === domain.config.text) return { if: listed, onWritten };
    const revision = Math.max(own, domain.config.revision + 1);
    const cause = fingerprint ? 'push' : 'promotion';
    const put = writesFor(this.#watcher.channel, { revision, text, references }, { cause });
    if (fingerprint) put.push({ key: KEYS.pushed(fingerprint), value: revision });
    return { if: listed, put, onWritten };
  }

  #objection(domain: DomainState): string | undefined {
    return domain.self && (this.#rival ? rivalry(this.#rival) : objectionToFirst(domain.self, domain));
  }

  #failure(objection: string): CoterieError {
    const { name } = this.#watcher.channel.self;
    return new CoterieError('DOMAIN_REFUSED', `${name} must be elected first, but ${objection}`);
  }
}
