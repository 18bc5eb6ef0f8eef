// How the command gets to the master, or to one host.
import { readFileSync } from 'node:fs';
import { isLoopback } from '../../../common/addresses.ts';
import { CoterieError, hasCode, usageError } from '../../../common/errors.ts';
import { type Endpoint, ManagementClient } from '../../../domain/http/client.ts';
import { tokenFor } from '../../../domain/http/token.ts';
import type { DomainStatus } from '../../../domain/status.ts';
import { withClient } from '../../asking.ts';
import { DEFAULT_TIMEOUT_MS, type Flags } from '../../flags.ts';

/** The flags of all `coterie domain` commands. */
export type DomainFlags = Flags & {
  url?: string;
  tokenFile?: string;
  offline?: string;
  revision?: number;
  force?: boolean;
};

/** A client of the management interface: at `--url`, or wherever the hosts say that the master is. */
export function management(flags: DomainFlags): ManagementClient {
  const given = flags.tokenFile === undefined ? undefined : readToken(flags.tokenFile);
  const endpointAt = (url: URL): Endpoint => ({
    url,
    token: tokenFor(given, isLoopback(url.hostname.replace(/^\[|\]$/g, ''))),
  });
  const url = urlOf(flags);
  const locate = async () => {
    if (url) return endpointAt(url);
    const { master, masterUrl, why, help } = await askHost<DomainStatus>(flags, 'domain.status');
    if (!master) throw new CoterieError('NOT_MASTER', `The domain has no master. ${why} ${help}`);
    if (!masterUrl) throw new CoterieError('NOT_MASTER', `The master, ${master}, has no management interface open`);
    return endpointAt(new URL(masterUrl));
  };
  return new ManagementClient(locate, flags.timeoutMs ?? DEFAULT_TIMEOUT_MS);
}

/** That of `--url`, or of the environment unless `--cluster` is given. */
export function urlOf(flags: DomainFlags): URL | undefined {
  const text = (flags.url ?? (flags.cluster ? undefined : process.env.COTERIE_DOMAIN_URL))?.trim();
  if (!text && flags.url === undefined) return undefined;
  if (text && /^https?:\/\//i.test(text) && URL.canParse(text)) return new URL(text);
  throw usageError('--url takes a URL such as http://127.0.0.1:9990');
}

/** Asks the host of `--member`, or else the first there is: not every member of the cluster need be one. */
export function askHost<Answer>(flags: DomainFlags, request: 'domain.status' | 'domain.copy'): Promise<Answer> {
  return withClient(flags, async (client) => {
    const { views } = await client.survey();
    for (const { address } of flags.member ? [client.chosenIn(views)] : views.flatMap(({ members }) => members)) {
      try {
        return await client.askAt<Answer>(address, request);
      } catch (error) {
        if (!hasCode(error, 'NO_HANDLER')) throw error;
      }
    }
    throw new CoterieError('NO_HANDLER', `${flags.member ? `${flags.member} runs no` : 'No member runs a'} DomainHost`);
  });
}

function readToken(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    // The path is left out, in case the token itself was given.
    throw usageError(`The file of --token-file cannot be read: ${(error as NodeJS.ErrnoException).code}`);
  }
}
