import { Readable } from 'node:stream';
import type { Member } from '../channel/view.ts';
import { CoterieError, hasCode, usageError } from '../common/errors.ts';
import type { Term } from '../common/term.ts';
import { type WaitOptions, waitOf } from '../common/wait.ts';
import { filesOf } from '../disk/service-files.ts';
import { release } from '../services/owned.ts';
import { type AnyChannel, Service } from '../services/service.ts';
import { type DomainConfig, readHash } from './config/config.ts';
import type { ConfigExport } from './config/config-file.ts';
import { Follower } from './config/follower.ts';
import { type Origin, type RevisionSummary, summarize, textAt } from './config/history.ts';
import { answerBackups } from './content/backup.ts';
import type { Content } from './content/content-store.ts';
import { Transfer } from './content/transfer.ts';
import type { ContentSource } from './content/upload.ts';
import { DomainFolder } from './copy/folder.ts';
import { LocalCopy } from './copy/local-copy.ts';
import { type NoMaster, withoutLease, withoutMaster } from './findings.ts';
import { Listener } from './http/listener.ts';
import { routes } from './http/routes.ts';
import { KEYS } from './keys.ts';
import type { Change, MasterTerm, UpdateOptions } from './master/master-term.ts';
import { Mastership } from './master/mastership.ts';
import { promotion } from './master/promotion.ts';
import { Push, readPushedConfig } from './master/push.ts';
import { type DomainOptions, type Settings, settingsOf } from './options.ts';
import { Registration } from './registration.ts';
import { type DomainStatus, overviewOf } from './status.ts';
import { type DomainState, DomainWatcher, type Host, type HostRecord, servingMaster } from './watcher.ts';

/** What a `DomainHost` emits. */
export interface DomainEvents<Config> {
  /** The first configuration, and each that differs from the last in what this host sees. */
  config: [config: Config];
  /** The next master, or undefined when there is none or this host is cut off. */
  master: [master: Member | undefined];
  /** With an error if the host closed by itself: it was refused, or its disk failed. */
  close: [error: Error | undefined];
}

const hosted = new WeakSet<AnyChannel>();

/** One host of a fleet that shares a configuration and content. One of them, the master, takes the changes. */
export class DomainHost<Config extends object = DomainConfig> extends Service<DomainEvents<Config>> {
  readonly #settings: Settings;
  readonly #watcher: DomainWatcher;
  readonly #localCopy: LocalCopy | undefined;
  readonly #transfer: Transfer;
  readonly #registration: Registration;
  readonly #follower: Follower;
  readonly #listener: Listener | undefined;
  readonly #mastership: Mastership | undefined;
  readonly #tasks: Promise<void>[] = [];
  readonly #stopAnswering: (() => void)[];
  readonly #started: Promise<void>;
  #settleStart!: (error?: unknown) => void;
  #announced: Member | undefined;
  #sawMaster = false;
  #failure: Error | undefined;

  constructor(channel: AnyChannel, options: DomainOptions = {}) {
    super(channel, 'domain', channel?.self?.name);
    const settings = settingsOf(options, channel);
    const { role, dataDir, http, electFirst } = settings;
    const pushed = electFirst === undefined ? undefined : readPushedConfig(electFirst);
    if (hosted.has(channel)) throw new CoterieError('INVALID_ARGUMENT', 'This channel has a DomainHost already');
    this.attach();
    hosted.add(channel);
    if (role === 'candidate' && (channel.voters?.length ?? 0) < 3) {
      channel.logger.warn(
        { voters: channel.voters },
        'With fewer than three candidates, the loss of any one leaves no master',
      );
    }

    const watcher = new DomainWatcher(channel, this.closing, () => this.#refresh());
    const folder = dataDir && new DomainFolder(filesOf(channel, dataDir), dataDir);
    const localCopy = folder ? new LocalCopy(watcher, folder, role) : undefined;
    const management = {
      ...settings,
      host: this as unknown as DomainHost,
      logger: channel.logger,
      notMaster: () => this.#notMaster(),
    };
    this.#settings = settings;
    this.#watcher = watcher;
    this.#localCopy = localCopy;
    this.#transfer = new Transfer(watcher, localCopy?.store);
    this.#registration = new Registration(watcher, {
      record: (domain) => this.#record(domain),
      started: () => this.#running,
    });
    this.#follower = new Follower(watcher, localCopy, settings, (config) => this.emit('config', config as Config));
    this.#listener = http && new Listener(watcher, http, routes({ ...management, token: http.token }));
    if (localCopy && role !== 'ordinary') {
      const fail = (error: Error) => this.#fail(error);
      this.#mastership = new Mastership({ watcher, localCopy, settings, listener: this.#listener, fail });
      this.#mastership.push = pushed && new Push(watcher, pushed);
    }
    this.#stopAnswering = [
      channel.operator.answer('domain.status', () => this.status()),
      channel.operator.answer('domain.copy', () => this.#ownCopy()),
      answerBackups(channel, localCopy?.store, (source) => this.upload(source)),
    ];
    this.#started = new Promise((resolve, reject) => {
      this.#settleStart = (error) => (error ? reject(error) : resolve());
    });
    // A failure is logged too, so nobody has to call ready().
    this.#started.catch(() => {});
    this.#run(this.#start());
  }

  /** Reads the clock, so it is right even on the first read after a pause. */
  get isMaster(): boolean {
    return this.term !== undefined;
  }

  /** While this host is master. */
  get term(): Term | undefined {
    return this.#mastership?.masterTerm?.term;
  }

  /** Undefined if there is none, or if this host is cut off and so cannot know. */
  get master(): Member | undefined {
    return this.isMaster ? this.channel.self : this.channel.member(this.#otherMaster()?.id);
  }

  /** Of the master's management interface. */
  get masterUrl(): string | undefined {
    return this.isMaster ? this.#listener?.url : this.#otherMaster()?.url;
  }

  /** Frozen. It is `{}` until `ready()` resolves. */
  get config(): Config {
    return this.#follower.config as Config;
  }

  /** 0 for the empty configuration that a domain begins with, and one more for each change. */
  get revision(): number {
    return this.#follower.revision;
  }

  /** Resolves once this host has the configuration from a master, or with `cached` from its copy. Rejects if it cannot start. */
  async ready(options: WaitOptions = {}): Promise<void> {
    try {
      await this.channel.within(options, 'waiting for the domain', this.#started);
    } catch (error) {
      if (!hasCode(error, 'TIMEOUT')) throw error;
      const { why = 'Content is being fetched.', help = '' } = this.status();
      throw new CoterieError('TIMEOUT', `${(error as Error).message}. ${why} ${help}`.trimEnd());
    }
  }

  /** On the master only. `change` gets a copy of the current configuration. Resolves to the new revision. */
  update(change: Change<Config>, options: UpdateOptions = {}): Promise<number> {
    if (typeof change !== 'function') return Promise.reject(usageError('update() takes a function'));
    return this.#change(change as unknown as Change, { cause: 'update' }, options);
  }

  /** On the master only. Makes the configuration of a revision in the history the next one. Resolves to its number. */
  rollback(to: number, options: UpdateOptions = {}): Promise<number> {
    return this.#change(() => this.configAt(to) as DomainConfig, { cause: 'rollback', restores: to }, options);
  }

  /** On the master only. Hands over to the candidate of this name, and resolves once that one is master. */
  moveMaster(name: string, options: WaitOptions = {}): Promise<void> {
    return this.#asMaster(async (masterTerm) =>
      this.#mastership?.moveTo(`${name}`.trim(), masterTerm, waitOf(options)),
    );
  }

  /** On the master only. Resolves once a majority of the candidates hold it, and `{ $content: hash }` may refer to it. */
  upload(source: ContentSource, options: WaitOptions = {}): Promise<Content> {
    return this.#asMaster((masterTerm) => masterTerm.upload(source, options));
  }

  /** On any host: from its own disk, or else from another's. The stream fails before its end unless the hash matches. */
  readContent(hash: string): Readable {
    this.checkOpen();
    const checked = readHash(hash);
    if (!checked) throw new CoterieError('INVALID_ARGUMENT', 'readContent() takes a SHA-256 hash: 64 hex digits');
    return Readable.from(this.#transfer.read(checked, this.closing), { objectMode: false });
  }

  /** The current revision and those that are kept of the earlier ones, newest first, as this host last knew them. */
  history(): RevisionSummary[] {
    return summarize(this.channel.registry);
  }

  /** The whole configuration of a revision in the history. */
  configAt(revision: number): Config {
    return JSON.parse(textAt(this.channel.registry, revision));
  }

  /** The master or why there is none, the hosts and the content, as this host sees them. */
  status(): DomainStatus {
    const { master, masterUrl, isMaster, revision } = this;
    const { role, version } = this.#settings;
    return {
      name: this.channel.self.name,
      role,
      version,
      isMaster,
      master: master?.name ?? null,
      masterUrl: masterUrl ?? null,
      ...(master ? {} : this.#whyNoMaster()),
      revision,
      source: this.#follower.source ?? null,
      ...overviewOf(this.#watcher.current),
    };
  }

  protected override async stop(): Promise<void> {
    const { channel } = this;
    // The term has ended, so the next master need not wait for the rest.
    const listenerStopped = this.#listener?.stop();
    void release(channel, KEYS.host(channel.self.id));
    void Promise.resolve(this.#mastership?.withdraw()).then(() => this.#watcher.observer.close());
    for (const stop of this.#stopAnswering) stop();
    await Promise.all([listenerStopped, this.#mastership?.stopped(), this.#transfer.close(), ...this.#tasks]);
    hosted.delete(channel);
    this.#settleStart(this.#failure ?? this.closing.reason);
    this.#announceMaster();
    this.emit('close', this.#failure);
  }

  async #start(): Promise<void> {
    const { channel, closing: signal } = this;
    const [watcher, localCopy, mastership, settings] = [
      this.#watcher,
      this.#localCopy,
      this.#mastership,
      this.#settings,
    ];
    await channel.until(() => channel.view.members.length > 0, { signal }, 'connecting');
    await localCopy?.open();
    await this.#listener?.start();
    const promoted = settings.role === 'fixed' && (await promotion(watcher, settings, localCopy?.saved));
    if (mastership && promoted) mastership.push = new Push(watcher, promoted);
    const push = this.#push;
    if (push) this.#run(push.watch());
    this.#run(watcher.repeat(() => this.#registration.announceNext()));
    if (!localCopy) return;

    await localCopy.checkFiles();
    this.#run(watcher.repeat(() => localCopy.fetchNext(this.#transfer)));
    this.#run(watcher.repeat(() => localCopy.syncNext()));
    if (mastership && push) this.#run(watcher.repeat(() => mastership.preparePush(push)));
    if (settings.cached && !push) this.#run(this.#follower.fallBackOnCopy());
  }

  /** The host closes if any of its tasks fails. */
  #run(task: Promise<void>): void {
    this.#tasks.push(task.catch((error) => this.#fail(error)));
  }

  #fail(err: Error): void {
    // Closing cuts every task short. What made the channel close by itself is still worth telling.
    if (this.#failure || (this.closing.aborted && !hasCode(err, 'JOIN_REFUSED', 'DISK'))) return;
    this.#failure = err;
    this.channel.logger.error({ err }, `${this.channel.self.name} leaves the domain: ${err.message}`);
    void this.close();
  }

  get #push(): Push | undefined {
    return this.#mastership?.push;
  }

  get #running(): boolean {
    return this.#follower.source !== undefined;
  }

  #refresh(): void {
    try {
      if (!this.#push?.pending) this.#follower.follow();
      this.#mastership?.review();
      this.#announceMaster();
      if (this.#follower.source === 'cache' || (this.#running && this.#sawMaster)) this.#settleStart();
    } catch (error) {
      this.#fail(error as Error);
    }
  }

  #announceMaster(): void {
    const { master } = this;
    if (master === this.#announced) return;
    this.#announced = master;
    if (master && !this.#push?.pending) this.#sawMaster = true;
    this.channel.logger.info({ member: this.channel.self.name }, `${master?.name ?? 'Nobody'} is master of the domain`);
    this.emit('master', master);
  }

  #record(domain: DomainState): HostRecord {
    const { role, version } = this.#settings;
    return {
      role,
      version,
      ...(this.#localCopy?.record(domain) ?? { stored: undefined, holds: [], rejects: [] }),
      revision: this.#running ? this.revision : undefined,
      pushing: this.#push?.pending ?? false,
      sawMaster: this.#sawMaster,
      draining: this.channel.draining,
      handover: this.#mastership?.handover,
      serving: this.term?.token,
      url: this.isMaster ? this.#listener?.url : undefined,
    };
  }

  #otherMaster(): Host | undefined {
    const domain = this.#watcher.current;
    const master = domain?.self && servingMaster(domain);
    return master === domain?.self ? undefined : master;
  }

  #whyNoMaster(): NoMaster {
    if (this.closing.aborted) {
      return { reason: 'closed', why: `${this.#failure?.message ?? 'This host is closed'}.`, help: 'Start it again.' };
    }
    const domain = this.#watcher.current;
    if (!domain) return withoutLease(this.channel, this.#watcher.lastVoters);
    const { refusal } = this.#registration;
    if (!refusal) return withoutMaster({ ...domain, blocked: this.channel.blocked });
    return { reason: 'refused', why: `${refusal}.`, help: 'It comes back by itself once that is done.' };
  }

  /** A host's copy on disk may be all that it has, and is never behind what it runs on. */
  #ownCopy(): ConfigExport {
    const { name } = this.channel.self;
    const copy = this.#localCopy?.saved ?? this.#follower.running;
    if (!copy) throw new CoterieError('NOT_MASTER', `${name} has no configuration yet. ${this.status().why ?? ''}`);
    return { revision: copy.revision, config: JSON.parse(copy.text), copyOf: name };
  }

  #change(change: Change, origin: Origin, options: UpdateOptions): Promise<number> {
    return this.#asMaster(async (masterTerm) => {
      const revision = await masterTerm.update(change, origin, options);
      // It is committed, whatever becomes of this host.
      await this.#watcher.until(() => this.revision >= revision, masterTerm.term.signal).catch(() => {});
      return revision;
    });
  }

  #notMaster(): CoterieError {
    const { master, masterUrl } = this;
    const instead = master
      ? `The master is ${master.name}${masterUrl ? `, at ${masterUrl}` : ''}`
      : `There is none now. ${this.#whyNoMaster().why}`;
    return new CoterieError('NOT_MASTER', `${this.channel.self.name} is not the master. ${instead}`);
  }

  #asMaster<T>(work: (masterTerm: MasterTerm) => Promise<T>): Promise<T> {
    const masterTerm = this.#mastership?.masterTerm;
    if (!masterTerm) return Promise.reject(this.closing.reason ?? this.#notMaster());
    const { signal } = masterTerm.term;
    return this.channel.awaited(
      work(masterTerm).catch((error) =>
        Promise.reject(signal.aborted && error === signal.reason ? this.#notMaster() : error),
      ),
    );
  }
}
