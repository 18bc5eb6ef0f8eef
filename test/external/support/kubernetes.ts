import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { request } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseAllDocuments } from 'yaml';
import { GATEWAY_ADDRESS } from '../../support/gateway.js';
import { Daemon, freePort, serverFolder } from './daemon.ts';

/** Where `.ci/run` installs the servers. They run as nobody, so it cannot be under root's home. */
const PREFIX = process.env.KUBERNETES_PREFIX ?? '/opt/coterie-kubernetes';
const ADMIN_TOKEN = 'open-sesame';
const MOUNT = `mount -t tmpfs none /var/run && mkdir -p /var/run/secrets/kubernetes.io &&
  ln -s "$0" /var/run/secrets/kubernetes.io/serviceaccount && exec "$@"`;

function program(name: string): string {
  const path = join(PREFIX, 'bin', name);
  if (existsSync(path)) return path;
  throw new Error(
    `These tests need real servers: micromamba create -p ${PREFIX} -c conda-forge kubernetes-server etcd`,
  );
}

/** The objects of a manifest in examples/deploy. */
export function manifest(name: string) {
  const source = readFileSync(new URL(`../../../examples/deploy/${name}`, import.meta.url), 'utf8');
  return parseAllDocuments(source).map((document) => document.toJS());
}

/** A command that runs its arguments with this folder in the place of a pod's service account. */
export const withAccount = (folder: string) => ['unshare', '--mount', 'sh', '-c', MOUNT, folder];

/** A real kube-apiserver and etcd on loopback. There is no kubelet and no controller, so tests play their parts. */
export class ApiServer {
  readonly #daemons: Daemon[] = [];
  #names = 0;

  private constructor(
    readonly folder: string,
    readonly port: number,
  ) {}

  static async create(): Promise<ApiServer> {
    const server = new ApiServer(await serverFolder('kubernetes'), await freePort());
    await server.#start().catch(async (error) => {
      await server.close();
      throw error;
    });
    return server;
  }

  get #ca(): string {
    return readFileSync(join(this.folder, 'certs', 'apiserver.crt'), 'utf8');
  }

  /** Calls as the administrator, and throws unless that succeeds. */
  async call(method: string, path: string, body?: object) {
    const type = method === 'PATCH' ? 'application/merge-patch+json' : 'application/json';
    const headers = { authorization: `Bearer ${ADMIN_TOKEN}`, 'content-type': type };
    const sent = request({ host: '127.0.0.1', port: this.port, method, path, headers, ca: this.#ca, agent: false });
    const [response] = await once(sent.end(JSON.stringify(body)), 'response');
    const answer = await text(response);
    if (response.statusCode >= 300) throw new Error(`${response.statusCode}: ${answer}`);
    return answer.startsWith('{') ? JSON.parse(answer) : answer;
  }

  /** Makes an object, and refuses a field that Kubernetes does not know. */
  create(namespace: string, object) {
    const group = object.apiVersion === 'v1' ? '/api/v1' : `/apis/${object.apiVersion}`;
    const path = `${group}/namespaces/${namespace}/${object.kind.toLowerCase()}s?fieldValidation=Strict`;
    return this.call('POST', path, object);
  }

  /** Makes a namespace with these objects in it, and returns its name. */
  async deploy(objects): Promise<string> {
    const name = `test-${++this.#names}`;
    await this.call('POST', '/api/v1/namespaces', { metadata: { name } });
    for (const object of objects) await this.create(name, object);
    if (objects.some(({ kind }) => kind === 'RoleBinding')) await this.#untilBound(name);
    return name;
  }

  /** Fills a folder as the kubelet does, with a new token of the account `orders`. One for a pod ends with that pod. */
  async mountAccount(namespace: string, { folder = join(this.folder, `account-${++this.#names}`), pod = '' } = {}) {
    const spec = {
      expirationSeconds: 86_400,
      boundObjectRef: pod ? { apiVersion: 'v1', kind: 'Pod', name: pod } : undefined,
    };
    const { status } = await this.call('POST', `/api/v1/namespaces/${namespace}/serviceaccounts/orders/token`, {
      spec,
    });
    mkdirSync(folder, { recursive: true });
    for (const [name, content] of Object.entries({ namespace, 'ca.crt': this.#ca, token: status.token })) {
      writeFileSync(join(folder, 'next'), content);
      renameSync(join(folder, 'next'), join(folder, name));
    }
    return folder;
  }

  /** Stops or resumes the API server's process. */
  setPaused(paused: boolean): void {
    this.#daemons.at(-1).signal(paused ? 'SIGSTOP' : 'SIGCONT');
  }

  async close(): Promise<void> {
    await Promise.all(this.#daemons.map((daemon) => daemon.stop('SIGKILL')));
    await rm(this.folder, { recursive: true, force: true });
  }

  /** The authorizer hears of a binding a moment after it is made. */
  async #untilBound(namespace: string): Promise<void> {
    const resourceAttributes = { namespace, verb: 'create', group: 'coordination.k8s.io', resource: 'leases' };
    const spec = { user: `system:serviceaccount:${namespace}:orders`, resourceAttributes };
    for (let tries = 0; tries < 500; tries++, await sleep(20)) {
      if ((await this.call('POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', { spec })).status.allowed)
        return;
    }
    throw new Error('The binding never took effect');
  }

  async #start(): Promise<void> {
    const [clients, peers] = [`http://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`];
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    writeFileSync(join(this.folder, 'key'), privateKey.export({ type: 'sec1', format: 'pem' }), { mode: 0o644 });
    writeFileSync(join(this.folder, 'tokens'), `${ADMIN_TOKEN},admin,admin,system:masters\n`, { mode: 0o644 });
    const start = (name: string, flags: string) => {
      this.#daemons.push(new Daemon(this.folder, [program(name), ...flags.split(/\s+/)]));
    };
    start(
      'etcd',
      `--data-dir=etcd --listen-client-urls=${clients} --advertise-client-urls=${clients} --listen-peer-urls=${peers}`,
    );
    // Its certificate names the address that it advertises.
    start(
      'kube-apiserver',
      `--etcd-servers=${clients} --cert-dir=certs --bind-address=127.0.0.1 --secure-port=${this.port}
      --advertise-address=${GATEWAY_ADDRESS} --service-cluster-ip-range=10.96.0.0/24 --authorization-mode=RBAC
      --service-account-key-file=key --service-account-signing-key-file=key --service-account-issuer=tests
      --token-auth-file=tokens`,
    );
    await this.#daemons.at(-1).ready(() => this.call('GET', '/readyz'));
  }
}
