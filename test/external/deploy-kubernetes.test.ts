// The manifests against a real API server. Test hosts stand in for pods, and the tests for the kubelet and the controllers.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { KubernetesArbiter } from '../../src/kubernetes/arbiter.ts';
import { arbiterSuite, claimOf, promised } from '../support/arbiter-suite.ts';
import { GATEWAY_ADDRESS, openGateway } from '../support/gateway.js';
import { temporaryFolder } from '../support/processes.ts';
import { needs } from './support/daemon.ts';
import { App, coterieOn, settled, testHosts } from './support/deployed.ts';
import { ApiServer, manifest, withAccount } from './support/kubernetes.ts';

const OBJECTS = manifest('kubernetes.yaml');
const ofKind = (objects, kind: string) => objects.find((object) => object.kind === kind);
const leaseIn = (namespace: string) => `/apis/coordination.k8s.io/v1/namespaces/${namespace}/leases/coterie-orders`;

let server: ApiServer;
beforeAll(async () => {
  server = await ApiServer.create();
});
afterAll(() => server?.close());

/** What the kubelet makes of a container's `env`. */
function environmentOf({ containers: [{ env }] }, name: string, host) {
  const fields = { 'metadata.name': name, 'status.podIP': host.address };
  const read = ({ value, valueFrom }) =>
    value ?? (valueFrom.secretKeyRef ? 'a secret for the tests' : fields[valueFrom.fieldRef.fieldPath]);
  return {
    ...Object.fromEntries(env.map((variable) => [variable.name, read(variable)])),
    KUBERNETES_SERVICE_HOST: GATEWAY_ADDRESS,
    KUBERNETES_SERVICE_PORT: `${server.port}`,
  };
}

describe('the Lease', () => {
  const withRule = (rule) =>
    OBJECTS.map((object) =>
      object.kind === 'Role' ? { ...object, rules: [{ ...object.rules[0], ...rule }] } : object,
    );
  async function place(objects = OBJECTS) {
    const namespace = await server.deploy(objects);
    const folder = await server.mountAccount(namespace);
    return (cluster = 'orders') => {
      const arbiter = new KubernetesArbiter(
        { host: '127.0.0.1', port: server.port, namespace, folder },
        cluster,
        20_000,
      );
      onTestFinished(() => arbiter.close());
      return { arbiter, namespace, folder, ...promised(arbiter, 'read', 'swap') };
    };
  }
  // The rule that the error for a missing right advises.
  arbiterSuite(() => place(withRule({ verbs: ['get', 'create', 'patch'] })));

  test.each(['get', 'patch'])('without the right to %s, the error names the Role', async (verb) => {
    const { arbiter, namespace } = (
      await place(withRule({ verbs: ['get', 'create', 'patch'].filter((other) => other !== verb) }))
    )();
    await expect(arbiter.checkRights()).rejects.toMatchObject({
      code: 'KUBERNETES',
      message: expect.stringMatching(`cannot ${verb} resource .* a Role in the namespace ${namespace} with the rule`),
    });
  });

  test('the token is read again once the kubelet has replaced it', async () => {
    const { namespace, folder, read, swap } = (await place())();
    const revision = await swap(undefined, claimOf('f'));
    writeFileSync(join(folder, 'token'), 'expired');
    await expect(read()).rejects.toThrow('has expired');
    await server.mountAccount(namespace, { folder });
    expect(await swap(revision, claimOf('f'))).toBeDefined();
  });

  test('one of format 1 opens; one that was edited or deleted is not taken for free', async () => {
    const { namespace, read, swap } = (await place())();
    await server.create(
      namespace,
      JSON.parse(readFileSync(new URL('fixtures/lease-format-1.json', import.meta.url), 'utf8')),
    );
    const { revision, claim } = await read();
    expect(claim).toEqual(claimOf('4d834a0a8383294f', 1798750062144000));
    const annotate = (text) =>
      server.call('PATCH', leaseIn(namespace), { metadata: { annotations: { 'coterie/claim': text } } });
    await annotate('{"format":2}');
    await expect(read()).rejects.toThrow('has the format 2');
    await annotate(null);
    expect((await read()).claim.founding).toBe('unknown');
    await server.call('DELETE', leaseIn(namespace));
    expect([await swap(revision, claim), await read()]).toEqual([undefined, undefined]);
  });
});

async function deployment(podCount: number, arbiterLeaseMs: number) {
  const namespace = await server.deploy(OBJECTS);
  const network = await testHosts(podCount + 1);
  const [gateway, ...hosts] = network.hosts;
  onTestFinished(await openGateway(gateway, server.port));
  const { spec } = ofKind(OBJECTS, 'Deployment').spec.template;
  const timing = { COTERIE_FAILURE_TIMEOUT_MS: '3000', COTERIE_ARBITER_LEASE_MS: `${arbiterLeaseMs}` };
  const pods = [];
  async function startPod(bootSeconds = 0) {
    const [name, host] = [`orders-${pods.length}`, hosts[pods.length]];
    await server.create(namespace, { apiVersion: 'v1', kind: 'Pod', metadata: { name }, spec });
    const account = withAccount(await server.mountAccount(namespace, { pod: name }));
    const env = { ...environmentOf(spec, name, host), ...timing };
    const pod = new App(host, env, [...account, 'sh', '-c', `sleep ${bootSeconds}; exec "$@"`, 'boot']);
    pods.push(pod);
    return Object.assign(pod, {
      probe: (kind: string) => pod.get(spec.containers[0][`${kind}Probe`].httpGet),
      exec: (...args: string[]) => coterieOn(host, args, env, account),
      delete: () => server.call('DELETE', `/api/v1/namespaces/${namespace}/pods/${name}`),
    });
  }
  /** Each start of the mailer took the next batch, so the counter never started over. */
  const expectNothingLost = () => {
    const batches = pods.flatMap((pod) => pod.batches).sort((a, b) => a - b);
    expect([...new Set(batches)]).toEqual(batches);
  };
  return { namespace, network, startPod, expectNothingLost };
}

test('a Deployment goes through a rolling update with a slow boot, and scales up and down', async () => {
  const { namespace, startPod, expectNothingLost } = await deployment(5, 2000);
  const pods = [await startPod(), await startPod()];
  const first = await settled(pods);
  const founding = async () =>
    JSON.parse((await server.call('GET', leaseIn(namespace))).metadata.annotations['coterie/claim']).claim.founding;
  const before = await founding();

  // As the controller does under maxUnavailable: 0.
  for (const old of [...pods]) {
    const fresh = await startPod(2);
    await expect.poll(() => fresh.probe('readiness'), { interval: 200 }).toBe(200);
    pods.splice(pods.indexOf(old), 1);
    pods.push(fresh);
    expect(await old.stop('SIGTERM')).toBe(0);
  }
  const second = await settled(pods);
  expect(second.token).toBeGreaterThan(first.token);

  const last = await startPod();
  expect(await settled([...pods, last])).toBe(second);
  expect(JSON.parse(await last.exec('status', '--json')).members).toHaveLength(3);
  await Promise.all(pods.map((pod) => pod.stop('SIGTERM')));
  await settled([last]);
  expectNothingLost();
  expect(await founding()).toBe(before);
});

test('a Deployment goes through a lost node, a cut-off node whose pod is deleted, and outages of the API server', async () => {
  const { network, startPod } = await deployment(4, 4000);
  onTestFinished(() => server.setPaused(false));
  const pods = [await startPod(), await startPod()];
  const lost = await settled(pods);
  const cutOff = pods.find((pod) => pod !== lost);

  // Nobody sees the elder of two end.
  await lost.host.setLink(false);
  await lost.stop('SIGKILL');
  await settled([cutOff]);

  // This pod runs on, though Kubernetes has deleted and replaced it.
  await network.split(
    [cutOff.host],
    network.hosts.filter((host) => host !== cutOff.host),
  );
  await cutOff.delete();
  const [third, fourth] = [await startPod(), await startPod()];
  await expect.poll(() => third.runsMailer || fourth.runsMailer).toBe(true);
  expect(cutOff.runsMailer).toBe(false);
  expect([await cutOff.probe('liveness'), await cutOff.probe('readiness')]).toEqual([200, 503]);
  const leader = await settled([third, fourth]);
  expect(leader.token).toBeGreaterThan(cutOff.token);
  await cutOff.stop('SIGKILL');

  // Within its lease the cluster even fails over. Past it, it stops until the server is back.
  const heir = leader === third ? fourth : third;
  // A kill looks like silence until the exit watch has connected, and been greeted.
  const watching = () => heir.host.run('ss', ['-Htni', 'state', 'established', 'dst', `${leader.host.address}:7800`]);
  await expect.poll(watching, { interval: 200 }).toMatch(/data_segs_out:[2-9]/);
  await expect.poll(() => heir.probe('readiness'), { interval: 200 }).toBe(200);
  server.setPaused(true);
  await leader.stop('SIGKILL');
  await settled([heir]);
  await expect.poll(() => heir.runsMailer).toBe(false);
  server.setPaused(false);
  await settled([heir]);
  expect(heir.batches).toEqual([leader.batches.at(-1) + 1, leader.batches.at(-1) + 2]);
});

test('a StatefulSet finds its voters through DNS, and keeps its state through a restart of all', async () => {
  const objects = manifest('kubernetes-voters.yaml');
  await server.deploy(objects);
  const { metadata, spec } = ofKind(objects, 'StatefulSet');
  const [dns, ...hosts] = (await testHosts(spec.replicas + 1)).hosts;
  const [folder, domain] = [temporaryFolder(), 'default.svc.cluster.local'];
  const records = hosts.map(
    ({ address }) => `--host-record=${ofKind(objects, 'Service').metadata.name}.${domain},${address}`,
  );
  const flags = ['--no-daemon', '--conf-file=/dev/null', '--no-resolv', '--no-hosts', '--local=/cluster.local/'];
  dns.spawn(needs('/usr/sbin/dnsmasq', 'dnsmasq-base'), [...flags, ...records]);
  const resolver = join(folder, 'resolv.conf');
  writeFileSync(resolver, `nameserver ${dns.address}\nsearch ${domain}\noptions ndots:5\n`);
  const withResolver = ['unshare', '--mount', 'sh', '-c', 'mount --bind "$0" /etc/resolv.conf && exec "$@"', resolver];
  const startAll = () =>
    hosts.map((host, index) => {
      const env = environmentOf(spec.template.spec, `${metadata.name}-${index}`, host);
      return new App(host, { ...env, COTERIE_DATA_DIR: join(folder, `${index}`) }, withResolver);
    });

  const pods = startAll();
  const { batches } = await settled(pods);
  await expect
    .poll(() => pods[0].get(spec.template.spec.containers[0].readinessProbe.httpGet), { interval: 200 })
    .toBe(200);
  await Promise.all(pods.map((pod) => pod.stop('SIGKILL')));
  expect((await settled(startAll())).batches[0]).toBeGreaterThan(batches.at(-1));
});
