import { callbackify } from 'node:util';
import type { Arbiter, Claim } from '../../protocols/host.ts';
import { newId } from '../common/ids.ts';
import { NumberedFiles } from './numbered-files.ts';

/** What tells one machine from another that shares the folder. Either part may change by itself. */
export interface Machine {
  readonly name: string;
  readonly boot: string | undefined;
}

interface LeaseFile {
  readonly revision: string;
  readonly claim: Claim;
  readonly machine?: Machine;
}

/** The file is not synced, as no process outlives a power cut. One that was torn stands for an unknown holder. */
const TORN: Claim = { founding: 'unknown', stamp: 0, waitMs: 15_000, addresses: [] };

/** The arbiter of the members on one host: a folder whose last file is the lease. */
export class FolderArbiter implements Arbiter {
  readonly id: string;
  readonly read: Arbiter['read'] = callbackify(() => this.#read());
  readonly swap: Arbiter['swap'] = callbackify((revision: string | undefined, claim: Claim) =>
    this.#swap(revision, claim),
  );
  readonly #files: NumberedFiles;
  readonly #machine: Machine;

  constructor(path: string, id: string, machine: Machine) {
    this.id = id;
    this.#files = new NumberedFiles(path, { durable: false });
    this.#machine = machine;
  }

  /** The name of the machine that holds the lease, if that is another. Our kernel cannot vouch for its processes. */
  async otherMachine(): Promise<string | undefined> {
    const { claim, machine = this.#machine } = (await this.#read()) ?? {};
    const same = machine.name === this.#machine.name || (machine.boot ?? 'unknown') === this.#machine.boot;
    return claim?.founding === undefined || same ? undefined : machine.name;
  }

  async #read(): Promise<LeaseFile | undefined> {
    const last = await this.#files.last();
    return last && parse(last.number, last.line);
  }

  async #swap(revision: string | undefined, claim: Claim): Promise<string | undefined> {
    const number = Number.parseInt(revision ?? '0', 10) + 1;
    const file: LeaseFile = { revision: `${number}.${newId()}`, claim, machine: this.#machine };
    const follows = (line: string) => parse(number - 1, line).revision === revision;
    if (!(await this.#files.add(number, follows, [Buffer.from(`${JSON.stringify(file)}\n`)]))) return undefined;
    await this.#files.prune(number);
    return file.revision;
  }
}

function parse(number: number, line: string): LeaseFile {
  try {
    return JSON.parse(line);
  } catch {
    return { revision: `${number}.torn`, claim: TORN };
  }
}
