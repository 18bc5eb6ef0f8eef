import { hasCode } from '../../common/errors.ts';
import { Scope } from '../../common/scope.ts';
import { sleep } from '../../common/wait.ts';
import { isInHistory } from '../config/history.ts';
import { ContentStore } from '../content/content-store.ts';
import type { Transfer } from '../content/transfer.ts';
import type { Role } from '../master/election.ts';
import type { CommittedConfig, DomainState, DomainWatcher, HostRecord } from '../watcher.ts';
import { readCopy, type SavedConfig, setAside, writeCopy } from './copy-file.ts';
import type { DomainFolder } from './folder.ts';

/** In failure time-outs: the pause after a failed download doubles from the first to the last. */
const FIRST_PAUSE_TIMEOUTS = 1 / 8;
const LAST_PAUSE_TIMEOUTS = 32;

/** Keeps a host's disk in step with the domain: all content on a candidate, and what is in use on a backup. */
export class LocalCopy {
  /** The content on this host's disk. */
  readonly store: ContentStore;
  readonly #watcher: DomainWatcher;
  readonly #folder: DomainFolder;
  readonly #role: Role;
  /** Failed downloads, by the stamp of the content. */
  readonly #failures = new Map<number, { pauseMs: number; paused: boolean; disk: boolean }>();
  #saved: SavedConfig | undefined;
  #written: CommittedConfig | undefined;
  #checked = false;

  constructor(watcher: DomainWatcher, folder: DomainFolder, role: Role) {
    this.#watcher = watcher;
    this.#folder = folder;
    this.#role = role;
    this.store = new ContentStore(folder, (hash) => {
      if (hash) {
        watcher.channel.logger.warn({ hash }, `The content ${hash} was damaged on this host's disk, and is dropped`);
      }
      watcher.wake();
    });
  }

  /** What `copy.json` holds. */
  get saved(): SavedConfig | undefined {
    return this.#saved;
  }

  /** The domain's configuration that was last written to disk, after all its content. */
  get written(): CommittedConfig | undefined {
    return this.#written;
  }

  /** Whether the files that the host started with have all been verified. */
  get checked(): boolean {
    return this.#checked;
  }

  /** Whether all this content is on disk, and verified. */
  holdsAll(hashes: readonly string[]): boolean {
    return hashes.every((hash) => this.store.has(hash));
  }

  /** What the host's record says of its disk. */
  record({ catalogue }: DomainState): Pick<HostRecord, 'stored' | 'holds' | 'rejects'> {
    const items = [...catalogue];
    const written = this.#written;
    return {
      stored: written && this.holdsAll(written.references) ? written.stamp : undefined,
      holds: this.#checked ? items.flatMap(([hash, { stamp }]) => (this.store.has(hash) ? [stamp] : [])) : undefined,
      rejects: items.flatMap(([hash, { stamp }]) =>
        this.#failures.get(stamp)?.disk && !this.store.has(hash) ? [stamp] : [],
      ),
    };
  }

  /** Only once the channel is connected, since that locks the folder. */
  async open(): Promise<void> {
    this.#saved = await readCopy(this.#folder);
  }

  /** Verifies all content, which may take long. */
  async checkFiles(): Promise<void> {
    await this.store.open(this.#watcher.closing);
    this.#checked = true;
    this.#watcher.wake();
  }

  /** Downloads one piece of content that is missing. What the configuration needs comes first. */
  async fetchNext(transfer: Transfer): Promise<void> {
    const { channel, closing } = this.#watcher;
    const { hash, stamp } = await this.#watcher.until((domain) => domain.self && this.#missing(domain));
    const download = new Scope(closing);
    try {
      await this.store.add(transfer.read(hash, download.signal), download.signal);
      this.#failures.delete(stamp);
    } catch (err) {
      closing.throwIfAborted();
      const { failureTimeoutMs, clock, logger } = channel;
      const lastMs = this.#failures.get(stamp)?.pauseMs;
      const pauseMs = Math.min(
        lastMs ? 2 * lastMs : FIRST_PAUSE_TIMEOUTS * failureTimeoutMs,
        LAST_PAUSE_TIMEOUTS * failureTimeoutMs,
      );
      const failure = { pauseMs, paused: true, disk: hasCode(err, 'DISK') };
      this.#failures.set(stamp, failure);
      logger.warn({ err, hash }, `The content ${hash} could not be fetched, and is tried again`);
      void sleep(clock, pauseMs, closing).then(() => {
        failure.paused = false;
        this.#watcher.wake();
      });
    } finally {
      download.end();
      this.#watcher.wake();
    }
  }

  /** Writes the next configuration whose content is all here, or removes content that is no longer needed. */
  async syncNext(): Promise<void> {
    const step = await this.#watcher.until((domain) => {
      const { self, config, incumbent } = domain;
      // A host that pushes has the configuration that counts, and content that the domain may not know yet.
      if (!self || self.pushing) return undefined;
      if (config.stamp !== this.#written?.stamp && this.holdsAll(config.references)) return () => this.#write(config);
      return incumbent !== undefined && this.#unneeded(domain).length > 0 && (() => this.#sweep());
    });
    await step();
    this.#watcher.wake();
  }

  #wanted({ config, catalogue }: DomainState): readonly string[] {
    return this.#role === 'ordinary' ? config.references : [...config.references, ...catalogue.keys()];
  }

  #missing(domain: DomainState): { hash: string; stamp: number } | undefined {
    for (const hash of this.#wanted(domain)) {
      const stamp = domain.catalogue.get(hash)?.stamp;
      if (stamp === undefined || this.store.has(hash) || this.#failures.get(stamp)?.paused) continue;
      if (domain.hosts.some((host) => host !== domain.self && host.holds?.includes(stamp))) return { hash, stamp };
    }
    return undefined;
  }

  #unneeded(domain: DomainState): string[] {
    const needed = new Set([...this.#wanted(domain), ...(this.#saved?.references ?? [])]);
    return this.store.removable().filter((hash) => !needed.has(hash));
  }

  async #sweep(): Promise<void> {
    await Promise.all(this.#unneeded(this.#watcher.latest).map((hash) => this.store.remove(hash)));
  }

  async #write(config: CommittedConfig): Promise<void> {
    const { channel } = this.#watcher;
    const old = this.#saved;
    const copy = { ...config, role: this.#role, founding: channel.status().founding };
    const same = old?.revision === copy.revision && old.text === copy.text;
    const follows =
      old && old.revision < copy.revision && (old.founding === copy.founding || isInHistory(channel.registry, old));
    // The domain has lost its state, or was restored from an older one. This copy may be all that is left.
    if (old && !same && !follows) {
      const folder = await setAside(
        this.#folder,
        old,
        old.references.filter((hash) => this.store.has(hash)),
      );
      channel.logger.warn(
        { folder },
        `The domain's revision ${copy.revision} does not follow this host's ${old.revision}, which is kept in ${this.#folder.path}/${folder}`,
      );
    }
    if (!same || old.role !== copy.role || old.founding !== copy.founding) await writeCopy(this.#folder, copy);
    this.#saved = copy;
    this.#written = config;
  }
}
