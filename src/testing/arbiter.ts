import type { Arbiter, Claim, RecordHead, Reply, Storage } from '../../protocols/host.ts';
import type { Config } from '../channel/config.ts';

/** Names the arbiter that a member with these options uses, if any. Each cluster in each database has its own. */
export function arbiterIdOf({ quorum, database }: Config, cluster: string): string | undefined {
  if (quorum.kind === 'host') return `COTERIE_HOME of ${cluster}`;
  if (quorum.kind !== 'arbiter') return undefined;
  if (!database) return `the Lease of ${cluster}`;
  const url = database.connectionString?.replace(/\/\/.*@/, '//');
  return `${cluster} in ${url ?? `${database.host}:${database.port}/${database.database}`}`;
}

/** Carries one call to a simulated arbiter and its answer back, or fails to. */
export type Carry = <T>(effect: () => T, reply: Reply<T>) => void;

/** An arbiter and a storage in memory, which outlive every simulated process: a database, or the home folder. */
export class SimulatedArbiter {
  readonly #id: string;
  #held: { revision: string; claim: Claim } | undefined;
  #revisions = 0;
  #records: { head: RecordHead; parts: Uint8Array[] }[] = [];

  constructor(id: string) {
    this.#id = id;
  }

  /** What one process sees of it. */
  connect(carry: Carry): { arbiter: Arbiter; storage: Storage } {
    const arbiter: Arbiter = {
      id: this.#id,
      read: (reply) => carry(() => this.#held, reply),
      swap: (revision, claim, reply) => carry(() => this.#swap(revision, claim), reply),
    };
    const storage: Storage = {
      head: (reply) => carry(() => this.#records.at(-1)?.head, reply),
      append: (last, head, parts, reply) => carry(() => this.#append(last, head, parts), reply),
      load: (reply) => carry(() => this.#records.flatMap(({ parts }) => parts), reply),
    };
    return { arbiter, storage };
  }

  /** Empties the register, and leaves the storage as it is. */
  deleteLease(): void {
    this.#held = undefined;
  }

  #swap(revision: string | undefined, claim: Claim): string | undefined {
    if (revision !== this.#held?.revision) return undefined;
    this.#held = { revision: String(++this.#revisions), claim };
    return this.#held.revision;
  }

  #append(last: RecordHead | undefined, head: RecordHead, parts: Iterable<Uint8Array>): boolean {
    const found = this.#records.at(-1)?.head;
    if (found?.seq !== last?.seq || found?.founding !== last?.founding) return false;
    if (head.snapshot) this.#records = [];
    this.#records.push({ head, parts: Array.from(parts, (part) => new Uint8Array(part)) });
    return true;
  }
}
