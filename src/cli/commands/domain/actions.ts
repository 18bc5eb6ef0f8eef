import { readFileSync } from 'node:fs';
import { open, rm, stat } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { Document, visit } from 'yaml';
import { isLoopback } from '../../../common/addresses.ts';
import { CoterieError, hasCode, usageError } from '../../../common/errors.ts';
import { folderError } from '../../../disk/errors.ts';
import { RealFiles } from '../../../disk/real-files.ts';
import { type DomainConfig, readHash } from '../../../domain/config/config.ts';
import { readConfigFile } from '../../../domain/config/config-file.ts';
import { verified } from '../../../domain/content/content-store.ts';
import { readCopy } from '../../../domain/copy/copy-file.ts';
import { DomainFolder } from '../../../domain/copy/folder.ts';
import { type Endpoint, ManagementClient } from '../../../domain/http/client.ts';
import { tokenFor } from '../../../domain/http/token.ts';
import type { DomainStatus } from '../../../domain/status.ts';
import { withClient } from '../../asking.ts';
import { EXIT } from '../../exit.ts';
import { DEFAULT_TIMEOUT_MS, type Flags } from '../../flags.ts';
import { listed, safe, show, table } from '../../output.ts';

export type DomainFlags = Flags & { url?: string; tokenFile?: string; offline?: string; revision?: number };

export async function status(flags: DomainFlags): Promise<void> {
  const found = urlOf(flags) && !flags.member ? await management(flags).status() : await askHost(flags);
  show(flags, found, describe);
  if (!found.master) process.exitCode = EXIT.notPrimary;
}

export async function get(flags: DomainFlags): Promise<void> {
  const found = flags.offline === undefined ? await management(flags).read() : await readOffline(flags.offline);
  show(flags, found, ({ revision, config }) => [`# revision ${revision}`, ...yamlLines(config)]);
}

export async function apply(file: string, flags: DomainFlags): Promise<void> {
  const config = readConfigFile(file);
  const client = management(flags);
  const current = await client.read();
  const revision = await client.replace(flags.revision ?? current.revision, config);
  show(flags, { revision }, () => [`The configuration is now at revision ${revision}`]);
}

export async function upload(file: string, flags: DomainFlags): Promise<void> {
  await open(file).then((handle) => handle.close(), fileError);
  const found = await stat(file);
  if (!found.isFile()) throw usageError(`${file} is not a file`);
  show(flags, await management(flags).upload(file, found.size), ({ hash }) => [hash]);
}

export async function download(given: string, file: string, flags: DomainFlags): Promise<void> {
  const hash = readHash(given);
  if (!hash) throw usageError('Content is named by its SHA-256 hash: 64 hex digits');
  const client = management(flags);
  const target = (await open(file, 'wx').catch(fileError)).createWriteStream();
  try {
    await pipeline(
      verified(await client.download(hash), hash, () => {}),
      target,
    );
  } catch (error) {
    target.destroy();
    await rm(file);
    throw error instanceof CoterieError
      ? error
      : new CoterieError('NETWORK', `The download failed: ${(error as Error).message}`);
  }
  show(flags, { hash, size: target.bytesWritten }, () => []);
}

export function check(file: string, flags: DomainFlags): void {
  show(flags, readConfigFile(file), yamlLines);
}

function management(flags: DomainFlags): ManagementClient {
  const given = flags.tokenFile === undefined ? undefined : readToken(flags.tokenFile);
  const endpointAt = (url: URL): Endpoint => ({
    url,
    token: tokenFor(given, isLoopback(url.hostname.replace(/^\[|\]$/g, ''))),
  });
  const url = urlOf(flags);
  const locate = async () => {
    if (url) return endpointAt(url);
    const { master, masterUrl, why } = await askHost(flags);
    if (!master) throw new CoterieError('NOT_MASTER', `The domain has no master. ${why}`);
    if (!masterUrl) throw new CoterieError('NOT_MASTER', `The master, ${master}, has no management interface open`);
    return endpointAt(new URL(masterUrl));
  };
  return new ManagementClient(locate, flags.timeoutMs ?? DEFAULT_TIMEOUT_MS);
}

function urlOf(flags: DomainFlags): URL | undefined {
  const text = (flags.url ?? (flags.cluster ? undefined : process.env.COTERIE_DOMAIN_URL))?.trim();
  if (!text && flags.url === undefined) return undefined;
  if (text && /^https?:\/\//i.test(text) && URL.canParse(text)) return new URL(text);
  throw usageError('--url takes a URL such as http://127.0.0.1:9990');
}

/** Not every member of the cluster need be a host of the domain. */
function askHost(flags: DomainFlags): Promise<DomainStatus> {
  return withClient(flags, async (client) => {
    const { views } = await client.survey();
    for (const { address } of flags.member ? [client.chosenIn(views)] : views.flatMap(({ members }) => members)) {
      try {
        return await client.askAt<DomainStatus>(address, 'domain.status');
      } catch (error) {
        if (!hasCode(error, 'NO_HANDLER')) throw error;
      }
    }
    throw new CoterieError('NO_HANDLER', `${flags.member ? `${flags.member} runs no` : 'No member runs a'} DomainHost`);
  });
}

async function readOffline(dataDir: string): Promise<{ revision: number; config: DomainConfig }> {
  const copy = await readCopy(new DomainFolder(new RealFiles(dataDir), dataDir));
  if (!copy) throw folderError(dataDir, "holds no copy of a domain's configuration");
  return { revision: copy.revision, config: JSON.parse(copy.text) };
}

function readToken(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    // The path is left out, in case the token itself was given.
    throw usageError(`The file of --token-file cannot be read: ${(error as NodeJS.ErrnoException).code}`);
  }
}

function fileError(error: Error): never {
  throw usageError(error.message);
}

/** Unsafe text goes in double quotes, where the escapes that keep a terminal safe mean the same characters. */
function yamlLines(config: DomainConfig): string[] {
  const document = new Document(config);
  visit(document, {
    Scalar(_, node) {
      if (typeof node.value === 'string' && (safe(node.value) !== node.value || node.value === '<<')) {
        node.type = 'QUOTE_DOUBLE';
      }
    },
  });
  return document.toString({ doubleQuotedAsJSON: true, lineWidth: 0 }).trimEnd().split('\n');
}

function describe({ name, role, version, master, masterUrl, why, revision, source, hosts, content }: DomainStatus) {
  const running = source
    ? `runs on revision ${revision}${source === 'cache' ? ', from its own copy' : ''}`
    : 'has no configuration yet';
  const hostRows = hosts.map((host) => [
    host.name,
    host.role,
    host.version,
    host.revision ?? undefined,
    host.synced ? 'yes' : 'no',
  ]);
  const contentRows = content.map(({ hash, size, used, holders }) => [
    hash,
    size,
    used ? 'yes' : 'no',
    listed(holders),
  ]);
  return [
    `${name} (${role}, ${version}) ${running}`,
    master ? `The master is ${master}${masterUrl ? `, at ${masterUrl}` : ''}` : `There is no master. ${why}`,
    ...(hosts.length > 0 ? ['', ...table([['HOST', 'ROLE', 'VERSION', 'REVISION', 'COPY'], ...hostRows])] : []),
    ...(content.length > 0 ? ['', ...table([['CONTENT', 'BYTES', 'USED', 'HOLDERS'], ...contentRows])] : []),
  ];
}
