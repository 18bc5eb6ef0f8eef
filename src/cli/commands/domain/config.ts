// The commands that read and replace the configuration.
import { CoterieError, hasCode, usageError } from '../../../common/errors.ts';
import { folderError } from '../../../disk/errors.ts';
import { RealFiles } from '../../../disk/real-files.ts';
import {
  type ConfigExport,
  loadFile,
  parseConfigFile,
  printExport,
  readConfigFile,
} from '../../../domain/config/config-file.ts';
import { toYaml } from '../../../domain/config/yaml.ts';
import { readCopy } from '../../../domain/copy/copy-file.ts';
import { DomainFolder } from '../../../domain/copy/folder.ts';
import type { DomainStatus } from '../../../domain/status.ts';
import { show, warn } from '../../output.ts';
import { askHost, type DomainFlags, management } from './reach.ts';

/** `coterie domain get`. */
export async function get(flags: DomainFlags): Promise<void> {
  show(flags, await (flags.offline === undefined ? readOnline(flags) : readOffline(flags.offline)), printExport);
}

/** `coterie domain apply FILE`. A file that `get` printed replaces only the revision that it was made from. */
export async function apply(file: string, flags: DomainFlags): Promise<void> {
  if (flags.force && flags.revision !== undefined) throw usageError('Give --force or --revision, not both');
  const { text, revision: printedAt } = parseConfigFile(loadFile(file), file);
  const client = management(flags);
  const current = await client.read();
  const expected = flags.revision ?? (flags.force ? undefined : printedAt) ?? current.revision;
  // The file has been applied before, so nothing is in conflict.
  if (flags.revision === undefined && expected !== current.revision && text === JSON.stringify(current.config)) {
    const { revision } = current;
    return show(flags, { revision }, () => [`The configuration is like this already, at revision ${revision}`]);
  }
  const revision = await client.replace(expected, JSON.parse(text)).catch((error) => {
    if (!hasCode(error, 'CONFLICT') || expected !== printedAt) throw error;
    const help = `\`coterie domain diff ${expected}\` shows what changed. Get it again and repeat the edit, or undo those changes with --force`;
    throw new CoterieError('CONFLICT', `${error.message}, and ${file} was made from revision ${expected}. ${help}`);
  });
  show(flags, { revision }, () => [`The configuration is now at revision ${revision}`]);
}

/** `coterie domain check FILE`. */
export function check(file: string, flags: DomainFlags): void {
  show(flags, readConfigFile(file), (config) => toYaml(config).split('\n'));
}

async function readOnline(flags: DomainFlags): Promise<ConfigExport> {
  const status = flags.member ? await askHost<DomainStatus>(flags, 'domain.status') : undefined;
  if (status && !status.masterUrl) {
    const copy = await askHost<ConfigExport>(flags, 'domain.copy');
    const cause = status.master ? `${status.master} has no management interface open` : 'there is no master';
    warn(`This is the copy of ${copy.copyOf}, as ${cause}. ${status.why ?? ''}`.trimEnd());
    return copy;
  }
  return management(flags)
    .read()
    .catch((error) => {
      if (!hasCode(error, 'NOT_MASTER')) throw error;
      throw new CoterieError(
        'NOT_MASTER',
        `${error.message.replace(/\.$/, '')}. --member NAME gives a host's own copy`,
      );
    });
}

/** From a data folder, or from one in which a host set its copy aside. */
async function readOffline(path: string): Promise<ConfigExport> {
  const files = new RealFiles(path);
  const copy = (await readCopy(new DomainFolder(files, path))) ?? (await readCopy(new DomainFolder(files, path, '.')));
  if (!copy) throw folderError(path, "holds no copy of a domain's configuration");
  return { revision: copy.revision, config: JSON.parse(copy.text) };
}
