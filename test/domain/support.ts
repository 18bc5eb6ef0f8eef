// A simulated domain, whose hosts are known by one-letter names.
import { createHash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { filesOf } from '../../src/disk/service-files.ts';
import { DomainHost, type DomainOptions } from '../../src/domain/index.ts';
import type { ChannelOptions } from '../../src/index.ts';
import { CLUSTER, LAN, recordingLogger, simulate } from '../support/cluster.ts';
import { temporaryFolder } from '../support/processes.ts';

export const hashOf = (bytes) => createHash('sha256').update(bytes).digest('hex');

export function configFile(config: unknown, name = 'config.json') {
  const path = join(temporaryFolder(), name);
  writeFileSync(path, typeof config === 'string' ? config : JSON.stringify(config));
  return path;
}

export class Fleet {
  readonly sim;
  readonly channels = {};
  readonly hosts: Record<string, DomainHost> = {};
  readonly logs = {};
  voters = ['a', 'b', 'c'];

  constructor(simulation = {}) {
    this.sim = simulate(simulation);
  }

  /** Voters are candidates unless the options say otherwise. A name that ran before gets its disk back. */
  start(names: string, options: DomainOptions = {}, channelOptions: ChannelOptions = {}) {
    for (const name of names) {
      const logger = recordingLogger();
      const channel = this.sim.channel({
        ...LAN,
        name,
        voters: this.voters,
        dataDir: 'data',
        logger,
        ...channelOptions,
      });
      const candidate = this.voters.includes(name) && !options.fixed;
      this.hosts[name] = new DomainHost(channel, { candidate, version: '1.0.0', ...options });
      this.channels[name] = channel;
      this.logs[name] = logger.lines;
      channel.connect(CLUSTER).catch(() => {});
    }
    return this.hosts[names[0]];
  }

  /** Starts them together, and waits until each is ready. */
  async up(names: string, options?: DomainOptions) {
    const first = this.start(names, options);
    await this.ready(names);
    return first;
  }

  ready(names: string) {
    return this.sim.run(Promise.all([...names].map((name) => this.hosts[name].ready())));
  }

  crash(names: string, options?) {
    for (const name of names) this.sim.crash(this.channels[name], options);
  }

  async stop(names: string) {
    for (const name of names) await this.sim.run(this.channels[name].close());
  }

  wipe(names: string) {
    for (const name of names) this.sim.crash(this.sim.restart(this.channels[name], { wipe: true }));
  }

  split(...groups: string[]) {
    this.sim.partition(...groups.map((names) => [...names].map((name) => this.channels[name])));
  }

  /** The names of those that take themselves for master. */
  get masters() {
    return Object.keys(this.hosts)
      .filter((name) => this.hosts[name].isMaster)
      .join('');
  }

  async master() {
    await this.sim.until(() => this.masters);
    return this.hosts[this.masters];
  }

  async set(config) {
    const master = await this.master();
    return this.sim.run(master.update(() => config));
  }

  /** Uploads these bytes, and gives the reference to them. */
  async upload(bytes) {
    const master = await this.master();
    return { $content: (await this.sim.run(master.upload(bytes))).hash };
  }

  read(name: string, { $content }) {
    return this.sim.run(buffer(this.hosts[name].readContent($content)));
  }

  /** Until all of these run on this revision under one master. */
  follow(names: string, revision: number) {
    const follows = (host) => host.revision === revision && host.master?.name === this.masters;
    return this.sim.until(() => [...names].every((name) => follows(this.hosts[name])));
  }

  /** Lets time pass, and fails if anybody is master meanwhile. */
  async leaderless(forMs = 20_000) {
    const end = this.sim.now + forMs;
    await this.sim.until(() => this.masters || this.sim.now >= end);
    if (this.masters) throw new Error(`${this.masters} is master`);
  }

  /** The host's simulated data folder. */
  disk(name: string) {
    return filesOf(this.channels[name], 'data');
  }

  /** The names of the files in the host's domain folder. */
  files(name: string): string[] {
    return this.disk(name).names.flatMap((file) => /^domain\/(.*)/.exec(file)?.[1] ?? []);
  }

  holds(name: string, { $content }) {
    return this.files(name).includes(`content/${$content}`);
  }

  /** The bytes of this content as they are on the host's disk. */
  stored(name: string, { $content }) {
    return this.disk(name).read(`domain/content/${$content}`);
  }

  /** Changes a file of the domain behind the host's back, for good. Without `bytes` it is removed. */
  tamper(name: string, file: string, bytes?: Uint8Array) {
    const [disk, path, done] = [this.disk(name), `domain/${file}`, () => {}];
    const { after } = disk;
    disk.after = (_, callback) => callback();
    if (bytes) {
      disk.write(path, 0, bytes, done);
      disk.sync(path, done);
    } else disk.remove(path, done);
    disk.syncFolder(posix.dirname(path), done);
    disk.after = after;
  }

  damage(names: string, { $content }) {
    for (const name of names) this.tamper(name, `content/${$content}`, Buffer.from('?'));
  }

  warnings(name: string) {
    return this.logs[name]
      .filter(({ level }) => level === 'warn')
      .map(({ message }) => message)
      .join('\n');
  }
}
