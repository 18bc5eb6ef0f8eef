// The manifest's settings against a real DNS server, through the system's resolver. Test hosts stand in for pods.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { temporaryFolder } from '../support/processes.ts';
import { needs } from './support/daemon.ts';
import { App, readRecipe, settled, testHosts } from './support/deployed.ts';

const [service, deployment] = parseAllDocuments(readRecipe('kubernetes.yaml')).map((document) => document.toJS());
const DOMAIN = 'default.svc.cluster.local';

async function kubernetes(podCount: number) {
  const network = await testHosts(podCount + 1);
  const [dnsHost, ...hosts] = network.hosts;
  const folder = temporaryFolder();
  const [records, resolver] = [join(folder, 'records'), join(folder, 'resolv.conf')];
  writeFileSync(records, '');
  writeFileSync(resolver, `nameserver ${dnsHost.address}\nsearch ${DOMAIN} svc.cluster.local\noptions ndots:5\n`);

  const flags = ['--no-daemon', '--conf-file=/dev/null', '--no-resolv', '--no-hosts', '--local=/cluster.local/'];
  const dns = dnsHost.spawn(needs('/usr/sbin/dnsmasq', 'dnsmasq-base'), [...flags, `--addn-hosts=${records}`]);
  let reads = 0;
  createInterface(dns.stderr).on('line', (line) => line.includes(`read ${records}`) && reads++);
  await expect.poll(() => reads).toBe(1);

  /** What the endpoints controller does, some time after pods have come or gone. */
  async function publish(listed) {
    const before = reads;
    writeFileSync(records, listed.map(({ address }) => `${address} ${service.metadata.name}.${DOMAIN}\n`).join(''));
    dns.kill('SIGHUP');
    await expect.poll(() => reads).toBeGreaterThan(before);
  }

  function startPod(host) {
    const fields = { 'metadata.name': `orders-${hosts.indexOf(host)}`, 'status.podIP': host.address };
    const variables = deployment.spec.template.spec.containers[0].env.map(({ name, value, valueFrom }) => [
      name,
      value ?? (valueFrom.secretKeyRef ? 'a secret for the tests' : fields[valueFrom.fieldRef.fieldPath]),
    ]);
    const env = { ...Object.fromEntries(variables), KUBERNETES_SERVICE_HOST: dnsHost.address };
    const withResolver = [
      'unshare',
      '--mount',
      'sh',
      '-c',
      'mount --bind "$0" /etc/resolv.conf && exec "$@"',
      resolver,
    ];
    return new App(host, env, withResolver);
  }

  return { network, hosts, dns, publish, startPod };
}

test('one pod runs the singleton as replicas go from 1 to 5 to 1, while DNS lags or is down', async () => {
  const { hosts, dns, publish, startPod } = await kubernetes(5);
  const first = startPod(hosts[0]);
  await expect.poll(() => first.last('not primary')).toContain('Not every seed resolves');
  await publish(hosts.slice(0, 1));
  await settled([first]);

  // New pods join before DNS lists them, and unseat nobody.
  const pods = [first, ...hosts.slice(1).map(startPod)];
  expect(await settled(pods)).toBe(first);
  await publish(hosts);
  expect(first.lines.filter((line) => line.startsWith('mailer'))).toHaveLength(1);

  dns.kill('SIGKILL');
  await first.stop('SIGKILL');
  const second = await settled(pods.slice(1));
  expect(second.token).toBeGreaterThan(first.token);

  // Three of four go at once, and DNS cannot say that they have.
  const last = pods.findLast((pod) => pod !== second);
  const leaving = pods.filter((pod) => pod !== first && pod !== last);
  expect(await Promise.all(leaving.map((pod) => pod.stop('SIGTERM')))).toEqual([0, 0, 0]);
  expect((await settled([last])).token).toBeGreaterThan(second.token);
  expect(second.runsMailer).toBe(false);
});

test('a pod that starts cut off waits, and so do all after a full restart while DNS lists a dead one', async () => {
  const { network, hosts, publish, startPod } = await kubernetes(3);
  const [a, b, c] = hosts;
  await publish([a, b]);
  const pods = [a, b].map(startPod);
  const first = await settled(pods);

  await network.split([a, b], [c]);
  await publish(hosts);
  const late = startPod(c);
  await expect.poll(() => late.last('not primary')).toContain('listed in the seeds');
  await network.heal();
  expect(await settled([...pods, late])).toBe(first);
  expect(late.last('mailer')).toBe('');

  await Promise.all([...pods, late].map((pod) => pod.stop('SIGKILL')));
  const fresh = [a, b].map(startPod);
  for (const pod of fresh) await expect.poll(() => pod.last('not primary')).toContain(`lacks ${c.address}:7800,`);
  expect(fresh.map((pod) => pod.last('mailer'))).toEqual(['', '']);
  await publish([a, b]);
  expect((await settled(fresh)).token).toBeGreaterThan(first.token);
});
