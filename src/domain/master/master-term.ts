import { CoterieError } from '../../common/errors.ts';
import { Scope } from '../../common/scope.ts';
import type { Term } from '../../common/term.ts';
import { sleep, type WaitOptions, waitOf, withDeadline, within } from '../../common/wait.ts';
import { type DomainConfig, encodeConfig, revisionOf } from '../config/config.ts';
import { expiredKeys, type Origin, writesFor } from '../config/history.ts';
import type { Content, ContentStore } from '../content/content-store.ts';
import { addToCatalogue, awaitMajority, stillListed } from '../content/replication.ts';
import { type ContentSource, chunksOf } from '../content/upload.ts';
import { KEYS } from '../keys.ts';
import type { Settings } from '../options.ts';
import type { DomainWatcher } from '../watcher.ts';

/** The options of `update()` and `rollback()`. */
export interface UpdateOptions extends WaitOptions {
  /** Reject with CONFLICT unless this is still the current revision. */
  revision?: number | undefined;
}

/** From a copy of the current configuration to the next one. */
export type Change<Config = DomainConfig> = (config: Config) => Config | Promise<Config>;

/** What a master does in one term. Each change to the configuration is made on condition that it still has the seat. */
export class MasterTerm {
  /** Its token is the version of the seat's entry. */
  readonly term: Term;
  readonly #watcher: DomainWatcher;
  readonly #store: ContentStore;
  readonly #settings: Settings;
  /** When content was last uploaded or referred to. For the rest, the time starts anew with each master. */
  readonly #usedAt = new Map<string, number>();
  readonly #uploads = new Set<Content>();
  #queue: Promise<unknown> = Promise.resolve();

  constructor(watcher: DomainWatcher, store: ContentStore, settings: Settings, term: Term) {
    this.#watcher = watcher;
    this.#store = store;
    this.#settings = settings;
    this.term = term;
  }

  /** Resolves to the new revision. */
  update(change: Change, origin: Origin, options: UpdateOptions): Promise<number> {
    const watcher = this.#watcher;
    const { channel } = watcher;
    return this.#bounded(waitOf(options, 'revision'), `the ${origin.cause}`, (signal, deadline) =>
      this.#inTurn(signal, async () => {
        const { config } = watcher.latest;
        const conflict = () =>
          new CoterieError(
            'CONFLICT',
            `The configuration has changed: its revision is ${watcher.latest.config.revision}`,
          );
        if (options.revision !== undefined && options.revision !== config.revision) throw conflict();
        const changed = await this.#unless(signal, (async () => change(JSON.parse(config.text)))());
        const next = revisionOf(config.revision + 1, encodeConfig(changed));
        const { revision, references } = next;
        await awaitMajority(
          watcher,
          this.#store,
          references.filter((hash) => !config.references.includes(hash)),
          signal,
        );
        signal.throwIfAborted();
        const unchanged = { key: KEYS.config, version: config.stamp || undefined };
        // The end of the term does not cut this short, so that the caller learns the outcome if anyone does.
        const done = await channel.registry.transact(
          {
            if: [this.#seat, unchanged, ...stillListed(watcher.latest, references)],
            put: writesFor(channel, next, origin),
            delete: expiredKeys(channel.registry, { replaced: true }),
          },
          { signal: deadline },
        );
        for (const hash of config.references) this.#touch(hash);
        if (done) return revision;
        throw this.term.signal.aborted ? this.term.signal.reason : conflict();
      }),
    );
  }

  /** Runs `work` when no change is under way, and lets none begin until it ends, which may be after the term. */
  betweenChanges<T>(options: WaitOptions, what: string, work: (deadline: AbortSignal) => Promise<T>): Promise<T> {
    return this.#bounded(options, what, (signal, deadline) => this.#inTurn(signal, () => work(deadline)));
  }

  /** Resolves once a majority of the candidates hold the content. */
  upload(source: ContentSource, options: WaitOptions): Promise<Content> {
    return this.#bounded(options, 'the upload', async (signal) => {
      const chunks = chunksOf(source, this.#settings.maxContentBytes, (next) => this.#unless(signal, next));
      const content = await this.#store.add(chunks, signal);
      this.#uploads.add(content);
      try {
        await addToCatalogue(this.#watcher, content, signal);
        await awaitMajority(this.#watcher, this.#store, [content.hash], signal);
        return { ...content };
      } finally {
        this.#uploads.delete(content);
        this.#touch(content.hash);
      }
    });
  }

  /**
   * Until the term ends, takes unused content out of the catalogue, upon which each host removes its own file.
   * It also trims the history, to which a push only adds.
   */
  prune(): Promise<void> {
    const { signal } = this.term;
    const { keepUnusedMs } = this.#settings;
    const { clock, registry } = this.#watcher.channel;
    const pruneOnce = async () => {
      const { catalogue, config } = this.#watcher.latest;
      const inUse = new Set([...config.references, ...[...this.#uploads].map(({ hash }) => hash)]);
      for (const hash of catalogue.keys()) if (inUse.has(hash) || !this.#usedAt.has(hash)) this.#touch(hash);
      const unused = [...this.#usedAt].flatMap(([hash, at]) => (clock.now() - at >= keepUnusedMs ? [hash] : []));
      const keys = [...unused.map(KEYS.content), ...expiredKeys(registry, { replaced: false })];
      if (keys.length === 0) return;
      for (const hash of unused) this.#usedAt.delete(hash);
      const unchanged = { key: KEYS.config, version: config.stamp || undefined };
      await registry.transact({ if: [this.#seat, unchanged], delete: keys }, { signal });
    };
    return this.#watcher.repeat(async () => {
      await this.#inTurn(signal, pruneOnce);
      await sleep(clock, keepUnusedMs / 4, signal);
    }, signal);
  }

  get #seat() {
    return { key: KEYS.seat, version: this.term.token };
  }

  #touch(hash: string): void {
    this.#usedAt.set(hash, this.#watcher.channel.clock.now());
  }

  /** `deadline` fires when the caller gives up, and `signal` also when the term or the work ends. */
  async #bounded<T>(
    options: WaitOptions,
    what: string,
    work: (signal: AbortSignal, deadline: AbortSignal) => Promise<T>,
  ) {
    // The work's own error is kept, since that of a deadline would hide an OUTCOME_UNKNOWN.
    const [outcome] = await withDeadline(this.#watcher.channel, options, what, ({ signal: deadline }) => {
      const scope = new Scope(deadline, this.term.signal);
      return Promise.allSettled([work(scope.signal, deadline).finally(() => scope.end())]);
    });
    if (outcome.status === 'rejected') throw outcome.reason;
    return outcome.value;
  }

  #inTurn<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    const done = this.#unless(signal, this.#queue).then(work);
    this.#queue = Promise.allSettled([this.#queue, done]).then(() => {});
    return done;
  }

  /** Settles as `work` does, or rejects with the signal's reason. */
  #unless<T>(signal: AbortSignal, work: Promise<T>): Promise<T> {
    return within(this.#watcher.channel.clock, { signal }, 'it', work).catch((error) => {
      throw signal.aborted ? signal.reason : error;
    });
  }
}
