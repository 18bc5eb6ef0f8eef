// A host's own copy of the configuration. docs/domain.md has the format.
import { createHash } from 'node:crypto';
import { folderError } from '../../disk/errors.ts';
import { type Edition, editionOf, isObject, MAX_CONFIG_BYTES } from '../config/config.ts';
import type { Role } from '../master/election.ts';
import type { Storage } from './storage.ts';

export const FORMAT = 1;
const NAME = 'copy.json';

export interface Copy extends Edition {
  /** What the host was when it wrote this. */
  readonly role: Role;
}

export async function readCopy(storage: Storage): Promise<Copy | undefined> {
  const bytes = await storage.read(NAME, 0, 2 * MAX_CONFIG_BYTES);
  if (!bytes) return undefined;
  const damaged = () => folderError(storage.path, `has a damaged ${NAME}. Move it away, and the host gets a new one`);
  let file: unknown;
  try {
    file = JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    throw damaged();
  }
  if (!isObject(file) || typeof file.format !== 'number') throw damaged();
  if (file.format > FORMAT) {
    throw folderError(storage.path, `has format ${file.format}, and this release reads ${FORMAT}`);
  }
  const [role, revision, text] = [file.role as Role, file.revision as number, JSON.stringify(file.config)];
  if (file.checksum !== checksumOf(role, revision, text)) throw damaged();
  return { ...editionOf(revision, text), role };
}

export async function writeCopy(storage: Storage, { role, revision, text }: Copy): Promise<void> {
  const file = { format: FORMAT, role, revision, checksum: checksumOf(role, revision, text), config: JSON.parse(text) };
  await storage.write(`${NAME}.new`, [Buffer.from(`${JSON.stringify(file)}\n`)]);
  await storage.rename(`${NAME}.new`, NAME);
}

/** Keeps the copy and this content of it in a folder of their own, which nothing ever removes. Returns its name. */
export async function setAside(storage: Storage, copy: Copy, hashes: readonly string[]): Promise<string> {
  const folder = `superseded/${copy.revision}-${checksumOf(copy.role, copy.revision, copy.text).slice(0, 8)}`;
  for (const name of [...hashes.map((hash) => `content/${hash}`), NAME]) {
    await storage.remove(`${folder}/${name}`);
    await storage.link(name, `${folder}/${name}`);
  }
  return folder;
}

function checksumOf(role: Role, revision: number, text: string): string {
  return createHash('sha256').update(`${role}\n${revision}\n${text}`).digest('hex');
}
