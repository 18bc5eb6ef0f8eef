import { once } from 'node:events';
import { createReadStream } from 'node:fs';
import { type IncomingMessage, type OutgoingHttpHeaders, request as plainRequest } from 'node:http';
import { request as secureRequest } from 'node:https';
import type { Readable } from 'node:stream';
import { text as readText } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { CoterieError, type ErrorCode, hasCode } from '../../common/errors.ts';
import type { DomainConfig } from '../config/config.ts';
import type { ConfigExport } from '../config/config-file.ts';
import type { RevisionSummary } from '../config/history.ts';
import type { Content } from '../content/content-store.ts';
import type { DomainStatus } from '../status.ts';

const RETRY_MS = 100;
/** What a proxy or a standby says while there is no master behind it. */
const NO_MASTER = [502, 503, 504];

/** Where the master is, and what lets a request in. */
export interface Endpoint {
  readonly url: URL;
  readonly token: string;
}

interface Call {
  readonly method?: string;
  readonly headers?: OutgoingHttpHeaders;
  /** Made anew for each try. */
  readonly body?: () => string | Readable;
  /** How long the master may be silent. */
  readonly silenceMs?: number;
}

/** The management interface as the command uses it: each request is repeated until a master answers. */
export class ManagementClient {
  readonly #locate: () => Promise<Endpoint>;
  readonly #timeoutMs: number;

  /** `locate` is asked before each try, and rejects with NOT_MASTER while there is none. */
  constructor(locate: () => Promise<Endpoint>, timeoutMs: number) {
    this.#locate = locate;
    this.#timeoutMs = timeoutMs;
  }

  /** As the master sees it. */
  status(): Promise<DomainStatus> {
    return this.#json('status');
  }

  /** The current configuration. */
  read(): Promise<ConfigExport> {
    return this.#retry(async () => {
      const response = await this.#send('config');
      return { revision: Number(response.headers.etag?.replace(/\D/g, '')), config: await jsonOf(response) };
    });
  }

  /** Newest first. */
  async history(): Promise<RevisionSummary[]> {
    return (await this.#json<{ revisions: RevisionSummary[] }>('history')).revisions;
  }

  /** The configuration of a revision in the history. */
  configAt(revision: number): Promise<DomainConfig> {
    return this.#json(`history/${revision}`);
  }

  /** Replaces `revision`, if that is current. Resolves to the new one. */
  replace(revision: number, config: DomainConfig): Promise<number> {
    const text = JSON.stringify(config);
    return this.#change(revision, text, { path: 'config', method: 'PUT', body: text });
  }

  /** Replaces `revision`, if that is current, with the configuration of revision `to`. Resolves to the new one. */
  async rollback(revision: number, to: number): Promise<number> {
    const text = JSON.stringify(await this.configAt(to));
    return this.#change(revision, text, { path: `rollback?to=${to}`, method: 'POST', body: '' });
  }

  /** Safe to repeat: a master that is asked to move to itself has nothing to do. */
  moveMaster(name: string): Promise<Pick<DomainStatus, 'master' | 'masterUrl'>> {
    return this.#json(`master?${new URLSearchParams({ to: name })}`, { method: 'POST' });
  }

  /** Stores a file of this size as content. */
  async upload(path: string, size: number): Promise<Content> {
    // A wrong token or a missing master should not cost a whole upload.
    await this.status();
    const headers = { 'content-length': size, 'content-type': 'application/octet-stream' };
    // The answer waits for the other candidates' copies, for which a megabyte a second is allowed.
    const silenceMs = this.#timeoutMs + size / 1000;
    return this.#json('content', { method: 'POST', headers, body: () => createReadStream(path), silenceMs });
  }

  /** The content's bytes, not yet verified. */
  download(hash: string): Promise<Readable> {
    return this.#retry(() => this.#send(`content/${hash}`));
  }

  /** If-Match makes a repeat safe, though it may then find its own first try, which it knows by `text`. */
  async #change(revision: number, text: string, request: { path: string; method: string; body: string }) {
    let tries = 0;
    const body = () => {
      tries++;
      return request.body;
    };
    try {
      const headers = { 'if-match': `"${revision}"`, 'content-type': 'application/json' };
      return (await this.#json<{ revision: number }>(request.path, { method: request.method, headers, body })).revision;
    } catch (error) {
      if (tries > 0 && hasCode(error, 'NO_ANSWER', 'NOT_MASTER')) {
        const message = `The change may or may not have been made. ${(error as Error).message}`;
        throw new CoterieError('OUTCOME_UNKNOWN', message);
      }
      const now = tries > 1 && hasCode(error, 'CONFLICT') ? await this.read() : undefined;
      if (now && JSON.stringify(now.config) === text) return now.revision;
      throw error;
    }
  }

  #json<T>(path: string, call?: Call): Promise<T> {
    return this.#retry(async () => jsonOf(await this.#send(path, call)));
  }

  /** The time counts from the first failure, which may come late in a long upload. */
  async #retry<T>(attempt: () => Promise<T>): Promise<T> {
    let deadline: number | undefined;
    for (;;) {
      try {
        return await attempt();
      } catch (error) {
        deadline ??= performance.now() + this.#timeoutMs;
        if (!hasCode(error, 'NOT_MASTER', 'NO_ANSWER') || performance.now() >= deadline) throw error;
      }
      await sleep(RETRY_MS);
    }
  }

  async #send(
    path: string,
    { method = 'GET', headers, body, silenceMs = this.#timeoutMs }: Call = {},
  ): Promise<IncomingMessage> {
    const { url, token } = await this.#locate();
    const target = new URL(`${url.pathname.replace(/\/*$/, '')}/${path}`, url);
    const options = {
      method,
      agent: false,
      timeout: silenceMs,
      headers: { ...headers, authorization: `Bearer ${token}` },
    };
    const request = (url.protocol === 'https:' ? secureRequest : plainRequest)(target, options);
    // An error after the answer has begun reaches whoever reads that.
    request
      .on('error', () => {})
      .once('timeout', () => request.destroy(new Error(`Silent for ${Math.round(silenceMs)} ms`)));
    const content = body?.();
    if (typeof content === 'object') {
      content.once('error', (error) => request.destroy(error)).pipe(request);
      request.once('close', () => content.destroy());
    } else request.end(content);

    const [response] = (await once(request, 'response').catch((cause) => {
      throw new CoterieError('NO_ANSWER', `No master answers at ${url.origin}: ${cause.message || cause.code}`, {
        cause,
      });
    })) as [IncomingMessage];
    const status = response.statusCode ?? 0;
    if (status < 300) return response;
    const { code, message } = await jsonOf<{ code?: ErrorCode; message?: string }>(response).catch(() => ({
      code: undefined,
      message: undefined,
    }));
    request.destroy();
    const said = message ?? `${url.origin} answers ${status} ${response.statusMessage}`;
    throw new CoterieError(NO_MASTER.includes(status) ? 'NOT_MASTER' : (code ?? 'NETWORK'), said);
  }
}

async function jsonOf<T>(response: IncomingMessage): Promise<T> {
  const text = await readText(response).catch((cause) => {
    throw new CoterieError('NO_ANSWER', `The answer broke off: ${cause.message}`, { cause });
  });
  try {
    return JSON.parse(text);
  } catch (cause) {
    throw new CoterieError('NETWORK', 'The answer is not JSON, so this is not the URL of a domain', { cause });
  }
}
