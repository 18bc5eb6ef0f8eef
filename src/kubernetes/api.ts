import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { Agent, request } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import type { Environment } from '../channel/options.ts';
import { CoterieError } from '../common/errors.ts';
import { invalid } from '../common/options.ts';

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

/** What Kubernetes gives a pod, to reach the API server with. */
export interface Pod {
  readonly host: string;
  readonly port: number;
  readonly namespace: string;
  /** Has the files `token` and `ca.crt`. */
  readonly folder: string;
}

/** The pod that this process runs in. */
export async function thisPod(environment: Environment): Promise<Pod> {
  const host = environment.KUBERNETES_SERVICE_HOST?.trim();
  if (!host) throw invalid("quorum: 'kubernetes' works only in a pod, and KUBERNETES_SERVICE_HOST is not set");
  const namespace = await readFile(join(SERVICE_ACCOUNT, 'namespace'), 'utf8').catch(({ message }) => {
    throw invalid(`quorum: 'kubernetes' needs automountServiceAccountToken: true in the pod: ${message}`);
  });
  const port = Number(environment.KUBERNETES_SERVICE_PORT) || 443;
  return { host, port, namespace: namespace.trim(), folder: SERVICE_ACCOUNT };
}

export interface Answer {
  readonly status: number;
  readonly body: string;
}

/** Calls the API server as the pod's service account. Calls run side by side, so none waits for one that hangs. */
export class Api {
  readonly #pod: Pod;
  readonly #timeoutMs: number;
  readonly #agent = new Agent({ keepAlive: true, maxFreeSockets: 1, maxSockets: 8, timeout: 10_000 });
  #closed = false;

  constructor(pod: Pod, timeoutMs: number) {
    this.#pod = pod;
    this.#timeoutMs = timeoutMs;
  }

  /** Resolves with any status. A PATCH is a merge patch. */
  async call(method: 'GET' | 'POST' | 'PATCH', path: string, body?: object): Promise<Answer> {
    const { host, port, folder } = this.#pod;
    const signal = AbortSignal.timeout(this.#timeoutMs);
    try {
      // The kubelet replaces these files before they expire.
      const read = (name: string) => readFile(join(folder, name), 'utf8');
      const [token, ca] = await Promise.all([read('token'), read('ca.crt')]);
      if (this.#closed) throw new Error('the channel is closed');
      const headers = {
        authorization: `Bearer ${token.trim()}`,
        'content-type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json',
        'user-agent': 'coterie',
      };
      const sent = request({ host, port, method, path, headers, ca, signal, agent: this.#agent });
      // An error after the headers reaches the reader of the body too.
      sent.on('error', () => {}).end(JSON.stringify(body));
      const [response] = await once(sent, 'response');
      return { status: response.statusCode, body: await text(response) };
    } catch (cause) {
      const why = signal.aborted ? `no answer in ${this.#timeoutMs} ms` : (cause as Error).message;
      throw new CoterieError('NETWORK', `The API server at ${host} cannot be reached: ${why}`, { cause });
    }
  }

  /** Hangs up, which fails the calls that are under way. */
  close(): void {
    this.#closed = true;
    this.#agent.destroy();
  }
}
