import { isDeepStrictEqual } from 'node:util';
import { CoterieError } from '../common/errors.ts';
import { Scope } from '../common/scope.ts';
import { type Board, type Domain, KEYS, type Report } from './board.ts';
import { admit } from './master/election.ts';

export interface Subject {
  report(domain: Domain): Report;
  /** Whether the host runs on a configuration. */
  started(): boolean;
}

/** Gets a host admitted, and keeps its report in the registry up to date. */
export class Presence {
  readonly #board: Board;
  readonly #subject: Subject;
  #refusal: string | undefined;

  constructor(board: Board, subject: Subject) {
    this.#board = board;
    this.#subject = subject;
  }

  /** Why a host that is already running is kept out. */
  get refusal(): string | undefined {
    return this.#refusal;
  }

  async announceNext(): Promise<void> {
    const { channel, closing } = this.#board;
    const { id, name } = channel.self;
    const report = await this.#board.until((domain) => {
      const report = this.#subject.report(domain);
      const due = domain.self
        ? !isDeepStrictEqual(domain.self, { ...report, id, name })
        : this.#admitted(report, domain);
      return due && report;
    });
    const { lease, registry } = channel;
    if (!lease) return;
    // Were it to land after a split, it would bring the host back without its being admitted again.
    const scope = new Scope(lease.signal, closing);
    if (scope.signal.aborted) return;
    await registry.put(KEYS.host(id), report, { owned: true, signal: scope.signal }).finally(() => scope.end());
  }

  /** A refusal fails a start. A running host only stays out, on its last configuration, until the reason has gone. */
  #admitted({ role, version }: Report, domain: Domain): boolean {
    const { self, logger } = this.#board.channel;
    const admission = admit({ ...self, role, version }, domain);
    const refusal = typeof admission === 'object' ? `The domain refuses ${self.name}: ${admission.refusal}` : undefined;
    if (refusal && !this.#subject.started()) throw new CoterieError('DOMAIN_REFUSED', refusal);
    if (refusal && refusal !== this.#refusal) logger.warn({ member: self.name }, refusal);
    this.#refusal = refusal;
    return admission === 'admitted';
  }
}
