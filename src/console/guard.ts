import { timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';

export const SECURITY_HEADERS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
  'cache-control': 'no-store',
};

/** Why a request is refused, if it is. Any page in the operator's browser, and any local user, can reach loopback. */
export function objectionTo({ headers }: IncomingMessage, given: string, token: string): string | undefined {
  const { host = '', origin, 'sec-fetch-site': site = 'none', 'sec-fetch-dest': destination } = headers;
  // Another name has been pointed at loopback. Another port is a tunnel.
  if (!/^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i.test(host)) return 'The console answers only as localhost';
  const followsLink = destination === 'document';
  const foreign = !['none', 'same-origin'].includes(String(site)) && !followsLink;
  if (foreign || (origin !== undefined && origin !== `http://${host}`)) return 'Other origins may not use the console';
  const [left, right] = [Buffer.from(given), Buffer.from(token)];
  if (left.length !== right.length || !timingSafeEqual(left, right)) {
    return 'Open the URL that `coterie console` printed';
  }
  return undefined;
}
