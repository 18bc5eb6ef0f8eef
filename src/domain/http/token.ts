import { join } from 'node:path';
import { invalid } from '../../common/options.ts';
import { homeFolder, localSecret } from '../../node/home.ts';

/** The token of the management interface. On loopback, hosts and the command can share one through a private file. */
export function tokenFor(given: string | undefined, loopback: boolean): string {
  const token = (given ?? process.env.COTERIE_DOMAIN_TOKEN)?.trim();
  if (!token && loopback) return localSecret(join(homeFolder(), 'domain'));
  if (!token) {
    throw invalid(
      'Off loopback, the management interface needs a token (COTERIE_DOMAIN_TOKEN). `coterie secret` makes one',
    );
  }
  if (/^[!-~]{16,}$/.test(token)) return token;
  throw invalid('The token of the management interface takes at least 16 ASCII characters, with no spaces');
}
