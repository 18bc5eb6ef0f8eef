// The Lease's annotation `coterie/claim` holds { format, write, claim } as JSON. `write` is random, and `claim` is the
// same as in a database: see postgres/cluster-tables.ts.
import { createHash } from 'node:crypto';
import { callbackify } from 'node:util';
import type { Arbiter, Claim } from '../../protocols/host.ts';
import { CoterieError, hasCode } from '../common/errors.ts';
import { newId } from '../common/ids.ts';
import { type Answer, Api, type Pod } from './api.ts';

const FORMAT = 1;
const ANNOTATION = 'coterie/claim';
const LEAST_PATIENCE_MS = 2000;
const [UNAUTHORIZED, FORBIDDEN, NOT_FOUND, CONFLICT] = [401, 403, 404, 409];

/** Stands for the holder of a Lease that has no claim of ours, such as one that was made or edited by hand. */
const UNKNOWN: Claim = { founding: 'unknown', stamp: 0, waitMs: 15_000, addresses: [] };

interface Held {
  readonly revision: string;
  readonly claim: Claim;
}

/** The name of a cluster's Lease. One that Kubernetes would refuse is simplified, and kept apart by a hash. */
export function leaseName(cluster: string): string {
  if (/^[a-z0-9-]*[a-z0-9]$/.test(cluster)) return `coterie-${cluster}`;
  const readable = cluster.toLowerCase().replace(/[^a-z0-9]+/g, '-');
  return `coterie-${readable.slice(0, 40)}x.${createHash('sha256').update(cluster).digest('hex').slice(0, 16)}`;
}

/** The arbiter of a cluster in Kubernetes: an annotation on a Lease, written only at the version that was read. */
export class KubernetesArbiter implements Arbiter {
  readonly id: string;
  readonly read: Arbiter['read'] = callbackify(() => this.held());
  readonly swap: Arbiter['swap'] = callbackify((revision: string | undefined, claim: Claim) =>
    this.#swap(revision, claim),
  );
  readonly #api: Api;
  readonly #namespace: string;
  readonly #name: string;
  readonly #leases: string;
  readonly #lease: string;

  constructor(pod: Pod, cluster: string, failureTimeoutMs: number) {
    this.#api = new Api(pod, Math.max(LEAST_PATIENCE_MS, failureTimeoutMs));
    this.#namespace = pod.namespace;
    this.#name = leaseName(cluster);
    this.#leases = `/apis/coordination.k8s.io/v1/namespaces/${encodeURIComponent(pod.namespace)}/leases`;
    this.#lease = `${this.#leases}/${this.#name}`;
    this.id = `the Lease ${pod.namespace}/${this.#name}`;
  }

  /** Rejects if a right is missing, which would otherwise show at a failover. An outage is left for the stack to wait out. */
  async checkRights(): Promise<void> {
    const tries = await Promise.allSettled([
      this.held(),
      this.#call('POST', `${this.#leases}?dryRun=All`, { metadata: { name: this.#name } }),
      this.#call('PATCH', `${this.#lease}?dryRun=All`, {}),
    ]);
    for (const tried of tries) if ('reason' in tried && hasCode(tried.reason, 'KUBERNETES')) throw tried.reason;
  }

  /** As `read`. */
  async held(): Promise<Held | undefined> {
    return this.#call('GET', this.#lease);
  }

  /** Hangs up. */
  close(): void {
    this.#api.close();
  }

  async #swap(revision: string | undefined, claim: Claim): Promise<string | undefined> {
    const annotations = { [ANNOTATION]: JSON.stringify({ format: FORMAT, write: newId(), claim }) };
    // The spec is only for people, and `kubectl get lease`.
    const spec = {
      holderIdentity: claim.addresses[0] ?? null,
      leaseDurationSeconds: Math.max(1, Math.ceil(claim.waitMs / 1000)),
      renewTime: new Date().toISOString().replace('Z', '000Z'),
    };
    const written = await (revision === undefined
      ? this.#call('POST', this.#leases, { metadata: { name: this.#name, annotations }, spec })
      : this.#call('PATCH', this.#lease, { metadata: { resourceVersion: revision.split(' ')[0], annotations }, spec }));
    return written?.revision;
  }

  /** Undefined if there is no Lease, or it is not as the call expects. */
  async #call(method: 'GET' | 'POST' | 'PATCH', path: string, body?: object): Promise<Held | undefined> {
    const answer = await this.#api.call(method, path, body);
    if (answer.status < 300) return this.#parse(answer.body);
    if (answer.status === CONFLICT || (answer.status === NOT_FOUND && method !== 'POST')) return undefined;
    throw this.#failure(answer);
  }

  #parse(body: string): Held {
    const { resourceVersion, annotations } = JSON.parse(body).metadata;
    const { format = FORMAT, write = '', claim = UNKNOWN } = parseObject(annotations?.[ANNOTATION]);
    if (format !== FORMAT) {
      const message = `The Lease ${this.#name} has the format ${format}, and this release reads ${FORMAT}. Upgrade Coterie`;
      throw new CoterieError('KUBERNETES', message);
    }
    // An etcd that was restored from a backup uses its resource versions again.
    return { revision: `${resourceVersion} ${write}`, claim };
  }

  #failure({ status, body }: Answer): CoterieError {
    const said = `The API server answered ${status}: ${parseObject(body).message ?? body.trim().slice(0, 200)}`;
    if (status === UNAUTHORIZED) {
      return new CoterieError('KUBERNETES', `${said}. The pod's token has expired, or the pod has been deleted`);
    }
    if (status !== FORBIDDEN) return new CoterieError('NETWORK', said);
    const rule = '{ apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, patch] }';
    const help = `Bind the pod's service account to a Role in the namespace ${this.#namespace} with the rule ${rule}`;
    return new CoterieError('KUBERNETES', `${said}. ${help}`);
  }
}

/** Empty unless the text is a JSON object. */
function parseObject(text: string | undefined) {
  try {
    return Object(JSON.parse(text ?? ''));
  } catch {
    return {};
  }
}
