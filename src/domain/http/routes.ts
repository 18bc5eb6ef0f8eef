import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage, OutgoingHttpHeaders, RequestListener, ServerResponse } from 'node:http';
import { pipeline } from 'node:stream/promises';
import { CoterieError, type ErrorCode, usageError } from '../../common/errors.ts';
import type { Logger } from '../../common/logger.ts';
import { readHash, tooLarge } from '../config/config.ts';
import { MAX_FILE_BYTES, parseConfigBody } from '../config/config-file.ts';
import { unknownContent } from '../content/transfer.ts';
import { contentTooLarge } from '../content/upload.ts';
import type { DomainHost } from '../host.ts';
import type { UpdateOptions } from '../master/master-term.ts';

/** The YAML parser is slow, and a master that stalls loses its lease. A larger body must be JSON. */
const MAX_YAML_BYTES = 64 * 1024;
const STALLED_BODY_MS = 60_000;

const STATUS_OF: Partial<Record<ErrorCode, number>> = {
  INVALID_ARGUMENT: 400,
  INVALID_CONFIG: 400,
  TIMEOUT: 409,
  CONFLICT: 412,
  TOO_LARGE: 413,
  NO_CONTENT: 422,
  NOT_MASTER: 503,
  NOT_APPLIED: 503,
  CLOSED: 503,
  OUTCOME_UNKNOWN: 504,
  DISK: 507,
};

/** What the routes need of their host. */
export interface Management {
  readonly host: DomainHost;
  readonly token: string;
  readonly maxContentBytes: number;
  readonly logger: Logger;
  notMaster(): CoterieError;
}

interface Exchange extends Management {
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  /** Fires when the client has gone. */
  readonly signal: AbortSignal;
  /** What follows the first part of the path. */
  readonly rest: string;
}

const ROUTES: Record<string, Record<string, (exchange: Exchange) => unknown>> = {
  '/status': { GET: ({ host, response }) => reply(response, 200, host.status()) },
  '/config': {
    GET: ({ host, response }) => reply(response, 200, host.config, { etag: `"${host.revision}"` }),
    PUT: putConfig,
  },
  '/history': { GET: ({ host, response }) => reply(response, 200, { revisions: host.history() }) },
  '/history/': { GET: ({ host, response, rest }) => reply(response, 200, host.configAt(revisionIn(rest))) },
  '/rollback': { POST: postRollback },
  '/master': { POST: postMaster },
  '/content': { POST: postContent },
  '/content/': { GET: getContent },
};

/** Answers the requests of the management interface, which docs/domain.md lists. */
export function routes(management: Management): RequestListener {
  return async (request, response) => {
    const gone = new AbortController();
    response.once('close', () => gone.abort());
    try {
      await route(management, request, response, gone.signal);
    } catch (err) {
      if (response.headersSent || request.socket.destroyed) return void response.destroy();
      const known = err instanceof CoterieError && STATUS_OF[err.code];
      if (!known) management.logger.error({ err }, 'A request to the management interface failed');
      refuse(response, known || 500, err instanceof CoterieError ? err.code : 'INTERNAL', (err as Error).message);
      request.resume();
    }
  };
}

async function route(management: Management, request: IncomingMessage, response: ServerResponse, signal: AbortSignal) {
  const { host, token } = management;
  const [, path = '', rest = ''] = /^(\/[^/?]*(?:\/(?=[^?]))?)\/?([^?]*)/.exec(request.url ?? '') ?? [];
  // For a proxy, which learns from it only what an open port tells anyone.
  if (path === '/health') return reply(response, host.isMaster ? 200 : 503, { isMaster: host.isMaster });
  if (!hasToken(request, token)) {
    const headers = { 'www-authenticate': 'Bearer', connection: 'close' };
    return refuse(
      response,
      401,
      'UNAUTHORIZED',
      'The token is missing or wrong. Send it as Authorization: Bearer TOKEN',
      headers,
    );
  }
  if (!host.isMaster) {
    const { code, message } = management.notMaster();
    return reply(response, 503, {
      code,
      message,
      master: host.master?.name ?? null,
      masterUrl: host.masterUrl ?? null,
    });
  }
  const methods = ROUTES[path];
  const paths = '/status, /config, /history, /rollback, /master, /content and /health';
  if (!methods) return refuse(response, 404, 'INVALID_ARGUMENT', `There are ${paths}`);
  const handle = methods[request.method === 'HEAD' ? 'GET' : (request.method ?? '')];
  const allow = Object.keys(methods).join(', ');
  if (!handle) return refuse(response, 405, 'INVALID_ARGUMENT', `This path takes ${allow}`, { allow });
  await handle({ ...management, request, response, signal, rest });
}

function putConfig(exchange: Exchange): Promise<void> {
  return changeIfMatch(exchange, async (options) => {
    const parts: Buffer[] = [];
    for await (const part of bodyOf(exchange.request, MAX_FILE_BYTES, tooLarge)) parts.push(part);
    const text = parseConfigBody(Buffer.concat(parts), MAX_YAML_BYTES);
    return exchange.host.update(() => JSON.parse(text), options);
  });
}

function postRollback(exchange: Exchange): Promise<void> {
  return changeIfMatch(exchange, (options) => exchange.host.rollback(revisionIn(targetOf(exchange)), options));
}

/** Every change names the revision that it replaces, so that none undoes another unseen. */
async function changeIfMatch(
  { request, response, signal }: Exchange,
  change: (options: UpdateOptions) => Promise<number>,
): Promise<void> {
  const [, digits] = /^(?:W\/)?"?(\d{1,15})"?$/.exec(request.headers['if-match'] ?? '') ?? [];
  if (!digits) return refuse(response, 428, 'INVALID_ARGUMENT', 'Send the revision that this replaces as If-Match');
  const revision = await change({ revision: Number(digits), signal });
  reply(response, 200, { revision }, { etag: `"${revision}"` });
}

async function postMaster(exchange: Exchange): Promise<void> {
  const { host, response, signal } = exchange;
  await host.moveMaster(targetOf(exchange), { signal });
  reply(response, 200, { master: host.master?.name ?? null, masterUrl: host.masterUrl ?? null });
}

function targetOf({ request }: Exchange): string {
  const target = new URLSearchParams(request.url?.replace(/^[^?]*/, '')).get('to');
  if (!target) throw usageError('This request needs ?to= in its URL');
  return target;
}

function revisionIn(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw usageError('A revision is a whole number');
  return Number(text);
}

async function postContent({ host, request, response, signal, maxContentBytes }: Exchange): Promise<void> {
  const body = bodyOf(request, maxContentBytes, () => contentTooLarge(maxContentBytes));
  const content = await host.upload(body, { signal });
  reply(response, 201, content, { location: `/content/${content.hash}` });
}

async function getContent({ host, request, response, rest }: Exchange): Promise<void> {
  const hash = readHash(rest);
  const item = host.status().content.find((content) => content.hash === hash);
  if (!item) return refuse(response, 404, 'NO_CONTENT', unknownContent(hash ?? 'of that name').message);
  response.writeHead(200, { 'content-type': 'application/octet-stream', 'content-length': item.size });
  await pipeline(request.method === 'HEAD' ? [] : host.readContent(item.hash), response);
}

async function* bodyOf(request: IncomingMessage, maxBytes: number, excess: () => Error): AsyncGenerator<Buffer> {
  if (Number(request.headers['content-length']) > maxBytes) throw excess();
  request.setTimeout(STALLED_BODY_MS);
  let size = 0;
  // The connection stays, so that a refusal can be sent.
  for await (const part of request.iterator({ destroyOnReturn: false })) {
    size += part.length;
    if (size > maxBytes) throw excess();
    yield part;
  }
  request.setTimeout(0);
}

function hasToken(request: IncomingMessage, token: string): boolean {
  const [, given = ''] = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? '') ?? [];
  const digest = (text: string) => createHash('sha256').update(text).digest();
  return timingSafeEqual(digest(given), digest(token));
}

function refuse(
  response: ServerResponse,
  status: number,
  code: ErrorCode,
  message: string,
  headers?: OutgoingHttpHeaders,
) {
  reply(response, status, { code, message }, headers);
}

function reply(response: ServerResponse, status: number, body: unknown, headers: OutgoingHttpHeaders = {}): void {
  const retry = status === 503 ? { 'retry-after': '1' } : {};
  response.writeHead(status, { 'content-type': 'application/json', 'cache-control': 'no-store', ...retry, ...headers });
  response.end(`${JSON.stringify(body)}\n`);
}
