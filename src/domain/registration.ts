import { isDeepStrictEqual } from 'node:util';
import { CoterieError } from '../common/errors.ts';
import { Scope } from '../common/scope.ts';
import { misfitOf } from './findings.ts';
import { KEYS } from './keys.ts';
import { admit } from './master/election.ts';
import type { DomainState, DomainWatcher, HostRecord } from './watcher.ts';

/** The host that is registered. */
export interface Registrant {
  record(domain: DomainState): HostRecord;
  /** Whether the host runs on a configuration. */
  started(): boolean;
}

/** Gets a host admitted, and keeps its record in the registry up to date. */
export class Registration {
  readonly #watcher: DomainWatcher;
  readonly #host: Registrant;
  #refusal: string | undefined;

  constructor(watcher: DomainWatcher, host: Registrant) {
    this.#watcher = watcher;
    this.#host = host;
  }

  /** Why a host that is already running is kept out. */
  get refusal(): string | undefined {
    return this.#refusal;
  }

  /** Waits until the registry's record of this host is out of date, and writes it. */
  async announceNext(): Promise<void> {
    const { channel, closing } = this.#watcher;
    const { id, name } = channel.self;
    const record = await this.#watcher.until((domain) => {
      const record = this.#host.record(domain);
      const due = domain.self
        ? !isDeepStrictEqual(domain.self, { ...record, id, name })
        : this.#admitted(record, domain);
      return due && record;
    });
    const { lease, registry } = channel;
    if (!lease) return;
    // Were it to land after a split, it would bring the host back without its being admitted again.
    const scope = new Scope(lease.signal, closing);
    if (scope.signal.aborted) return;
    await registry.put(KEYS.host(id), record, { owned: true, signal: scope.signal }).finally(() => scope.end());
  }

  /** A refusal fails a start. A running host only stays out, on its last configuration, until the reason has gone. */
  #admitted({ role, version }: HostRecord, domain: DomainState): boolean {
    const { self, logger } = this.#watcher.channel;
    const admission = admit({ ...self, role, version }, domain);
    const refusal = typeof admission === 'object' ? `The domain refuses ${self.name}: ${admission.refusal}` : undefined;
    if (refusal && !this.#host.started()) throw new CoterieError('DOMAIN_REFUSED', refusal);
    if (refusal && refusal !== this.#refusal) logger.warn({ member: self.name }, refusal);
    this.#refusal = refusal;
    if (admission === 'admitted') {
      const misfit = misfitOf({ name: self.name, role }, domain.voters);
      if (misfit) logger.warn({ member: self.name }, `${misfit.why} ${misfit.help}`);
    }
    return admission === 'admitted';
  }
}
