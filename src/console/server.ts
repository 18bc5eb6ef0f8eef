import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { createRequire } from 'node:module';
import type { AddressInfo } from 'node:net';
import { extname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import type { Client } from '../client/client.ts';
import { CoterieError, usageError } from '../common/errors.ts';
import { newSecret } from '../node/home.ts';
import { objectionTo, SECURITY_HEADERS } from './guard.ts';
import { type Action, Monitor } from './monitor.ts';

const PAGE_FOLDER = join(createRequire(import.meta.url).resolve('coterie/package.json'), '../src/console/page');
const TYPES: Record<string, string> = {
  '.html': 'text/html',
  '.css': 'text/css',
  '.js': 'text/javascript',
  '.svg': 'image/svg+xml',
};
const MAX_ACTION_BYTES = 64 * 1024;

/** Serves the page until the signal fires. Every path begins with the token, so the page's own links carry it. */
export async function serveConsole(
  client: Client,
  port: number,
  onListening: (url: string) => void,
  signal: AbortSignal,
) {
  const token = newSecret();
  const files = new Map(readdirSync(PAGE_FOLDER).map((name) => [name, readFileSync(join(PAGE_FOLDER, name))]));
  /** Each open page, and the state that it was last sent. */
  const pages = new Map<ServerResponse, string>();
  const monitor = new Monitor(client, publish);

  function publish(): void {
    const state = JSON.stringify(monitor.state);
    for (const [page, sent] of pages) {
      // A slow page skips to the newest state.
      if (sent === state || page.writableNeedDrain) continue;
      pages.set(page, state);
      page.write(`data: ${state}\n\n`);
    }
  }

  function subscribe(response: ServerResponse): void {
    response.writeHead(200, { ...SECURITY_HEADERS, 'content-type': 'text/event-stream' });
    response.on('drain', publish).on('close', () => pages.delete(response));
    pages.set(response, '');
    publish();
  }

  async function act(request: IncomingMessage, response: ServerResponse): Promise<void> {
    try {
      const result = await monitor.act(await readAction(request), signal);
      respond(response, 200, 'application/json', JSON.stringify(result));
    } catch (error) {
      const { code = 'INTERNAL', message } = error as CoterieError;
      const status = code === 'INVALID_ARGUMENT' ? 400 : 409;
      respond(response, status, 'application/json', JSON.stringify({ error: { code, message } }));
    }
  }

  const server = createServer((request, response) => {
    const [, given = '', path] = /^\/([^/?]*)(?:\/([^?]*))?/.exec(request.url ?? '') ?? [];
    const objection = objectionTo(request, given, token);
    if (objection) return respond(response, 403, 'text/plain', objection);
    if (path === undefined) return response.writeHead(307, { location: `/${token}/` }).end();
    if (request.method === 'POST' && path === 'actions') return act(request, response);
    if (request.method === 'GET' && path === 'events') return subscribe(response);
    const name = path || 'index.html';
    const file = request.method === 'GET' && files.get(name);
    if (!file) return respond(response, 404, 'text/plain', 'Not found');
    respond(response, 200, TYPES[extname(name)] ?? 'text/plain', file);
  });

  await once(server.listen(port, '127.0.0.1'), 'listening').catch((cause) => {
    throw new CoterieError('NETWORK', `The console cannot listen on port ${port}: ${cause.message}`, { cause });
  });
  try {
    onListening(`http://127.0.0.1:${(server.address() as AddressInfo).port}/${token}/`);
    await monitor.run(signal);
  } finally {
    server.close().closeAllConnections();
  }
}

async function readAction(request: IncomingMessage): Promise<Action> {
  if (!(Number(request.headers['content-length']) <= MAX_ACTION_BYTES)) {
    throw usageError(`An action must state its length, of at most ${MAX_ACTION_BYTES} bytes`);
  }
  try {
    return { ...JSON.parse(await text(request)) };
  } catch {
    throw usageError('An action must be JSON');
  }
}

function respond(response: ServerResponse, status: number, type: string, body: string | Buffer): void {
  response.writeHead(status, { ...SECURITY_HEADERS, 'content-type': `${type}; charset=utf-8` }).end(body);
}
