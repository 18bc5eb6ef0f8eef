import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { createRequire } from 'node:module';
import type { AddressInfo } from 'node:net';
import { extname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import type { Client } from '../client/client.ts';
import { follow } from '../client/follow.ts';
import { CoterieError, usageError } from '../common/errors.ts';
import { newSecret } from '../node/home.ts';
import { perform, readActionFrom } from './actions.ts';
import { objectionTo, SECURITY_HEADERS } from './guard.ts';
import { Monitor } from './monitor.ts';
import { type Outcome, Outcomes } from './outcomes.ts';

const PAGE_FOLDER = join(createRequire(import.meta.url).resolve('coterie/package.json'), '../src/console/page');
const TYPES: Record<string, string> = {
  '.html': 'text/html',
  '.css': 'text/css',
  '.js': 'text/javascript',
  '.svg': 'image/svg+xml',
};
const MAX_ACTION_BYTES = 64 * 1024;
const MAX_ID_LENGTH = 64;

/** Serves the page until the signal fires. Every path begins with the token, so the page's own links carry it. */
export async function serveConsole(
  client: Client,
  port: number,
  onListening: (url: string) => void,
  signal: AbortSignal,
) {
  const token = newSecret();
  const names = readdirSync(PAGE_FOLDER).filter((name) => extname(name) in TYPES);
  const files = new Map(names.map((name) => [name, readFileSync(join(PAGE_FOLDER, name))]));
  const monitor = new Monitor(client.place.cluster);
  const outcomes = new Outcomes();

  async function act(request: IncomingMessage, response: ServerResponse): Promise<void> {
    try {
      const { id, ...given } = await readBody(request);
      const action = readActionFrom(given);
      if (typeof id !== 'string' || id.length > MAX_ID_LENGTH) throw usageError('An action needs an id of its own');
      respondWith(response, 200, await outcomes.of(id, () => perform(client, action)));
    } catch (error) {
      respondWith(response, 400, { state: 'refused', message: (error as Error).message } satisfies Outcome);
    }
  }

  // Pages poll. A stream for each would use up the browser's six connections, and could not tell silence from a pause.
  const server = createServer((request, response) => {
    const [, given = '', path, known] = /^\/([^/?]*)(?:\/([^?]*))?(?:\?since=(\d+))?/.exec(request.url ?? '') ?? [];
    const objection = objectionTo(request, given, token);
    if (objection) return respond(response, 403, 'text/plain', objection);
    if (path === undefined) return response.writeHead(307, { location: `/${token}/` }).end();
    if (request.method === 'POST' && path === 'actions') return act(request, response);
    if (request.method === 'GET' && path === 'news')
      return respondWith(response, 200, monitor.newsSince(Number(known)));
    const name = path || 'index.html';
    const file = request.method === 'GET' && files.get(name);
    if (!file) return respond(response, 404, 'text/plain', 'Not found');
    respond(response, 200, TYPES[extname(name)] as string, file);
  });

  await once(server.listen(port, '127.0.0.1'), 'listening').catch((cause) => {
    throw new CoterieError('NETWORK', `The console cannot listen on port ${port}: ${cause.message}`, { cause });
  });
  try {
    onListening(`http://127.0.0.1:${(server.address() as AddressInfo).port}/${token}/`);
    await follow(client, monitor, signal);
  } finally {
    server.close().closeAllConnections();
  }
}

async function readBody(request: IncomingMessage): Promise<Record<string, unknown>> {
  if (!(Number(request.headers['content-length']) <= MAX_ACTION_BYTES)) {
    throw usageError(`An action must state its length, of at most ${MAX_ACTION_BYTES} bytes`);
  }
  try {
    return { ...JSON.parse(await text(request)) };
  } catch {
    throw usageError('An action must be JSON');
  }
}

function respondWith(response: ServerResponse, status: number, value: object): void {
  respond(response, status, 'application/json', JSON.stringify(value));
}

function respond(response: ServerResponse, status: number, type: string, body: string | Buffer): void {
  response.writeHead(status, { ...SECURITY_HEADERS, 'content-type': `${type}; charset=utf-8` }).end(body);
}
