// A domain: one master at a time, no revision given out twice, and every host ends on a configuration with each change.
import assert from 'node:assert';
import { DomainHost } from '../../../src/domain/index.ts';
import type { Channel } from '../../../src/index.ts';
import { expected } from '../recorder.ts';
import type { Run } from '../run.ts';
import type { Extra } from '../workload.ts';

export class Domain implements Extra {
  readonly #run: Run;
  readonly #hosts = new Map<Channel, DomainHost>();
  /** The change that each revision made. */
  readonly #changes = new Map<number, string>();
  #made = 0;

  static fits = ({ deployment, bystander }: Run) =>
    deployment.setting === 'voters' && !deployment.elastic && !bystander;

  constructor(run: Run) {
    this.#run = run;
  }

  start(channel: Channel) {
    const { recorder, deployment } = this.#run;
    const host = new DomainHost(channel, { candidate: deployment.voters.includes(channel.self.name) });
    host.on('master', () => {
      const { term } = host;
      term?.signal.addEventListener('abort', recorder.begin(channel, 'master', term.token));
    });
    this.#hosts.set(channel, host);
    return new Promise((_, fail) => host.on('close', (error) => error && fail(error)));
  }

  async act(channel: Channel, wait) {
    const { able, sim, deployment } = this.#run;
    const host =
      able.map((other) => this.#hosts.get(other)).find(({ isMaster }) => isMaster) ?? this.#hosts.get(channel);
    if (sim.random.chance(0.2)) {
      return host
        .moveMaster(sim.random.pick(deployment.voters), wait)
        .catch(expected('NOT_MASTER', 'INVALID_ARGUMENT', 'CONFLICT'));
    }
    const change = `change${++this.#made}`;
    const revision = await host
      .update((config) => ({ ...config, [change]: true }), wait)
      .catch(expected('NOT_MASTER', 'CONFLICT'));
    assert(!this.#changes.has(revision), `The revision ${revision} was given out twice`);
    if (revision !== undefined) this.#changes.set(revision, change);
  }

  async finish() {
    const hosts = this.#run.running.map((channel) => this.#hosts.get(channel));
    const changes = [...this.#changes.values()];
    const follows = ({ master, revision, config }) =>
      master && revision === hosts[0].revision && changes.every((change) => config[change]);
    const followed = await this.#run.settle(60_000, () => hosts.every(follows));
    assert(
      followed,
      `After ${changes}, the hosts run on ${JSON.stringify(hosts.map(({ config }) => config))}. ${hosts[0].status().why}`,
    );
  }
}
