// A host's own copy of the configuration: { format, role, founding, revision, checksum, config } as JSON. `checksum` is
// the SHA-256, in hex, of the role, the revision and `config` as compact JSON, with a line feed between them.
// `founding`, which 0.1.0 left out, tells a wiped domain from the old. The next copy is written to `copy.json.new`
// after its content, synced, and renamed.
import { createHash } from 'node:crypto';
import { folderError } from '../../disk/errors.ts';
import { type ConfigRevision, isObject, MAX_CONFIG_BYTES, revisionOf } from '../config/config.ts';
import type { Role } from '../master/election.ts';
import type { DomainFolder } from './folder.ts';

const FORMAT = 1;
const NAME = 'copy.json';

/** What `copy.json` holds. */
export interface SavedConfig extends ConfigRevision {
  /** What the host was when it wrote this. */
  readonly role: Role;
  /** That of the cluster which it came from. Only within one does a higher revision follow from a lower. */
  readonly founding: string | undefined;
}

/** Undefined if there is none. A damaged one, or one of a newer format, is an error. */
export async function readCopy(folder: DomainFolder): Promise<SavedConfig | undefined> {
  const bytes = await folder.read(NAME, 0, 2 * MAX_CONFIG_BYTES);
  if (!bytes) return undefined;
  const damaged = () =>
    folderError(folder.path, `has a damaged ${NAME}. Move that file away, and the host gets a new one from the domain`);
  let file: unknown;
  try {
    file = JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    throw damaged();
  }
  if (!isObject(file) || typeof file.format !== 'number') throw damaged();
  if (file.format > FORMAT) {
    throw folderError(folder.path, `has format ${file.format}, and this release reads ${FORMAT}`);
  }
  const [role, revision, text] = [file.role as Role, file.revision as number, JSON.stringify(file.config)];
  if (file.checksum !== checksumOf(role, revision, text)) throw damaged();
  return { ...revisionOf(revision, text), role, founding: file.founding as string | undefined };
}

/** A crash leaves either the old copy or the new one. */
export async function writeCopy(folder: DomainFolder, copy: SavedConfig): Promise<void> {
  const { role, founding, revision, text } = copy;
  const checksum = checksumOf(role, revision, text);
  const file = { format: FORMAT, role, founding, revision, checksum, config: JSON.parse(text) };
  await folder.writeDraft(`${NAME}.new`, [Buffer.from(`${JSON.stringify(file)}\n`)]);
  await folder.rename(`${NAME}.new`, NAME);
}

/** Keeps the copy and this content of it in a folder of their own, which nothing ever removes. Returns its name. */
export async function setAside(folder: DomainFolder, copy: SavedConfig, hashes: readonly string[]): Promise<string> {
  const aside = `superseded/${copy.revision}-${checksumOf(copy.role, copy.revision, copy.text).slice(0, 8)}`;
  for (const name of [...hashes.map((hash) => `content/${hash}`), NAME]) {
    await folder.remove(`${aside}/${name}`);
    await folder.link(name, `${aside}/${name}`);
  }
  return aside;
}

function checksumOf(role: Role, revision: number, text: string): string {
  return createHash('sha256').update(`${role}\n${revision}\n${text}`).digest('hex');
}
