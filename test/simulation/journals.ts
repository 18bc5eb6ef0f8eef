// A simulated disk is compacted so often that a restart replays few records. A real one may hold all that a process wrote.
import type { Journal } from '../../protocols/host.ts';
import { Registry } from '../../protocols/registry/registry.ts';
import { Replica } from '../../protocols/registry/replica.ts';
import { Layer } from '../../src/index.ts';
import { label } from './recorder.ts';

/** What each voter's journal would hold if it were never compacted. */
export class Journals {
  readonly #logs = new Map<string, { start: Uint8Array[] | undefined; appended: Uint8Array[] }>();

  /** For the option `stack`. */
  readonly stack = (layers) => {
    const journals = this;
    function copier(context) {
      const { host, self } = context;
      if (host.journal) journals.#follow(label(self), host.journal);
      return new Layer(context);
    }
    return layers.flatMap((layer) => (layer === Registry ? [copier, layer] : layer));
  };

  /** The guarantees that a restart would break. */
  violations(): string[] {
    return [...this.#logs].flatMap(([member, { start, appended }]) => {
      try {
        if (start) new Replica('', { replay: () => [...start, ...appended] } as Journal);
        return [];
      } catch (error) {
        return `R2: the journal of ${member} cannot be replayed. ${error.message}`;
      }
    });
  }

  #follow(member: string, journal: Journal) {
    const found = [...journal.replay()];
    const append = journal.append.bind(journal);
    this.#logs.set(member, { start: found, appended: [] });
    journal.replay = () => found;
    journal.append = (record) => {
      this.#logs.get(member).appended.push(new Uint8Array(record));
      append(record);
    };
    for (const method of ['rewrite', 'supersede']) {
      const replace = journal[method].bind(journal);
      journal[method] = (records) => {
        const log = { start: undefined, appended: [] };
        this.#logs.set(member, log);
        replace(copied(records, (start) => Object.assign(log, { start })));
      };
    }
  }
}

/** The journal reads these bit by bit, and may never get to their end. */
function* copied(records: Iterable<Uint8Array>, onEnd: (copies: Uint8Array[]) => void) {
  const copies = [];
  for (const record of records) {
    copies.push(new Uint8Array(record));
    yield record;
  }
  onEnd(copies);
}
