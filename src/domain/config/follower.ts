import { sleep } from '../../common/wait.ts';
import type { Board } from '../board.ts';
import type { Keeper } from '../copy/keeper.ts';
import type { Settings } from '../options.ts';
import { type DomainConfig, type Edition, visiblePart } from './config.ts';

/** In failure time-outs: how long a `cached` host looks for a master before it starts from its copy. */
const CACHE_AFTER_TIMEOUTS = 2;

export type Source = 'master' | 'cache';

/** The configuration that a host runs on. */
export class Follower {
  config: DomainConfig = Object.freeze({});
  revision = 0;
  /** Undefined until there is a configuration. */
  source: Source | undefined;
  readonly #board: Board;
  readonly #keeper: Keeper | undefined;
  readonly #ignored: Settings['ignored'];
  readonly #onConfig: (config: DomainConfig) => void;
  #edition: Edition | undefined;

  constructor(
    board: Board,
    keeper: Keeper | undefined,
    { ignored }: Settings,
    onConfig: (config: DomainConfig) => void,
  ) {
    this.#board = board;
    this.#keeper = keeper;
    this.#ignored = ignored;
    this.#onConfig = onConfig;
  }

  /**
   * Only under a master, since an election may yet replace what the registry holds. A host with a copy follows
   * that, so it never restarts on something older than it has run.
   */
  follow(): void {
    const domain = this.#board.current;
    if (!domain?.self || domain.incumbent === undefined) return;
    const edition = this.#keeper ? this.#keeper.written : domain.config;
    const current = edition?.stamp === domain.stamp || this.source === 'master';
    if (edition && edition !== this.#edition && current) this.#show(edition, 'master');
  }

  async fallBackOnCopy(): Promise<void> {
    const { channel, closing } = this.#board;
    await sleep(channel.clock, CACHE_AFTER_TIMEOUTS * channel.failureTimeoutMs, closing);
    // A master that has answered is waited for, however long its content takes.
    while (!this.source && !closing.aborted && this.#board.current?.incumbent !== undefined) {
      await sleep(channel.clock, channel.failureTimeoutMs, closing);
    }
    if (this.source || closing.aborted) return;
    const copy = this.#keeper?.copy;
    const usable = copy && this.#keeper?.holdsAll(copy.references);
    const outcome = usable ? `starts from its copy, revision ${copy.revision}` : 'waits, as it has no complete copy';
    channel.logger.warn({ member: channel.self.name }, `No master answers, so ${channel.self.name} ${outcome}`);
    if (usable) this.#show(copy, 'cache');
  }

  #show(edition: Edition, source: Source): void {
    const config = visiblePart(edition.text, this.#ignored);
    const changed = !this.source || JSON.stringify(config) !== JSON.stringify(this.config);
    this.#edition = edition;
    this.revision = edition.revision;
    this.source = source;
    if (changed) this.config = config;
    this.#board.wake();
    if (changed) this.#onConfig(config);
  }
}
