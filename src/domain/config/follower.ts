import { sleep } from '../../common/wait.ts';
import type { LocalCopy } from '../copy/local-copy.ts';
import type { Settings } from '../options.ts';
import type { DomainWatcher } from '../watcher.ts';
import { type ConfigRevision, type DomainConfig, visiblePart } from './config.ts';

/** In failure time-outs: how long a `cached` host looks for a master before it starts from its copy. */
const CACHE_AFTER_TIMEOUTS = 2;

/** Where a host got the configuration that it runs on. */
export type Source = 'master' | 'cache';

/** The configuration that a host runs on. */
export class Follower {
  /** Without the parts that the host ignores. */
  config: DomainConfig = Object.freeze({});
  revision = 0;
  /** Undefined until there is a configuration. */
  source: Source | undefined;
  /** The whole of that revision. */
  running: ConfigRevision | undefined;
  readonly #watcher: DomainWatcher;
  readonly #localCopy: LocalCopy | undefined;
  readonly #ignored: Settings['ignored'];
  readonly #onConfig: (config: DomainConfig) => void;

  constructor(
    watcher: DomainWatcher,
    localCopy: LocalCopy | undefined,
    { ignored }: Settings,
    onConfig: (config: DomainConfig) => void,
  ) {
    this.#watcher = watcher;
    this.#localCopy = localCopy;
    this.#ignored = ignored;
    this.#onConfig = onConfig;
  }

  /**
   * Only under a master, since an election may yet replace what the registry holds. A host with a copy follows
   * that, so it never restarts on something older than it has run.
   */
  follow(): void {
    const domain = this.#watcher.current;
    if (!domain?.self || domain.incumbent === undefined) return;
    const next = this.#localCopy ? this.#localCopy.written : domain.config;
    const current = next?.stamp === domain.stamp || this.source === 'master';
    if (next && next !== this.running && current) this.#show(next, 'master');
  }

  /** For `cached`: starts from the host's own copy unless a master answers in time. */
  async fallBackOnCopy(): Promise<void> {
    const { channel, closing } = this.#watcher;
    await sleep(channel.clock, CACHE_AFTER_TIMEOUTS * channel.failureTimeoutMs, closing);
    // A master that has answered is waited for, however long its content takes.
    while (!this.source && !closing.aborted && this.#watcher.current?.incumbent !== undefined) {
      await sleep(channel.clock, channel.failureTimeoutMs, closing);
    }
    if (this.source || closing.aborted) return;
    const copy = this.#localCopy?.saved;
    const usable = copy && this.#localCopy?.holdsAll(copy.references);
    const outcome = usable ? `starts from its copy, revision ${copy.revision}` : 'waits, as it has no complete copy';
    channel.logger.warn({ member: channel.self.name }, `No master answers, so ${channel.self.name} ${outcome}`);
    if (usable) this.#show(copy, 'cache');
  }

  #show(running: ConfigRevision, source: Source): void {
    const config = visiblePart(running.text, this.#ignored);
    const changed = !this.source || JSON.stringify(config) !== JSON.stringify(this.config);
    this.running = running;
    this.revision = running.revision;
    this.source = source;
    if (changed) this.config = config;
    this.#watcher.wake();
    if (changed) this.#onConfig(config);
  }
}
