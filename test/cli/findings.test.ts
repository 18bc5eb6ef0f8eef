// Each outage is a finding, which the command, the console and the metrics all get from one report.
import { readFileSync } from 'node:fs';
import { Registry } from 'prom-client';
import { describe, expect, test } from 'vitest';
import { RESTORE_KEY } from '../../src/channel/restoring.ts';
import { exitCodeFor } from '../../src/cli/findings.ts';
import { verdictOn } from '../../src/client/verdict.ts';
import { ClusterStore, Cron, MessageProcessor, Shards, Singleton } from '../../src/index.ts';
import { registerMetrics } from '../../src/metrics/index.ts';
import { CHECKS, command } from '../../src/operator/findings/finding.ts';
import { reportOn } from '../../src/operator/report.ts';
import { Fleet } from '../domain/support.ts';
import { CLUSTER, cluster, LAN, primary, recordingLogger, simulate, together } from '../support/cluster.ts';

const quiet = () => ({ logger: recordingLogger() });
const fetchFails = () => {
  throw new Error('fetch failed', { cause: new Error('connect ECONNREFUSED') });
};
const never = () => new Promise(() => {});
const lines = ({ findings }) => findings.map(({ level, check, message }) => `${level} ${check}: ${message}`);

async function verdictOf(sim, ...channels) {
  const verdict = verdictOn(await sim.run(Promise.all(channels.map((channel) => reportOn(channel)))));
  return { lines: lines(verdict), code: exitCodeFor(verdict.findings), ...verdict };
}

async function processorOn(channel, options = {}, patch = {}) {
  const store = Object.assign(new ClusterStore(channel, 'orders', { volatile: true }), patch);
  const processor = new MessageProcessor(channel, 'forwarder', { store, handler() {}, ...options });
  await store.put('order', { id: 'm1' });
  return processor;
}

const singletonOn = (channel, options = {}) => new Singleton(channel, 'mailer', { start() {}, ...options });
const cronOn = (channel, run) => new Cron(channel, 'report', '*/10 * * * * *', run, { graceMs: 0 });
const shardsOn = (channel, options = {}) => new Shards(channel, 'tenants', { count: 2, start() {}, ...options });

describe('a service', () => {
  test.each([
    [
      /^problem failing: The singleton mailer runs nowhere.* on a, b: fetch failed: connect ECONNREFUSED\.$/,
      (...both) => both.map((channel) => singletonOn(channel, { start: fetchFails })),
    ],
    [
      /^problem below-quorum: The singleton mailer .* 1 of the 2 providers/,
      (a) => singletonOn(a, { policy: { quorum: 2 } }),
    ],
    [/^problem runs-nowhere: .* its policy chose no provider/, (a) => singletonOn(a, { policy: () => undefined })],
    [/^problem failing: The cron job report failed on a .*: connect ECONNREFUSED/, (a) => cronOn(a, fetchFails)],
    [/^problem overdue: The cron job report has run on a since/, (a) => cronOn(a, never)],
    [/^warning suspended: The cron job report is paused/, (a) => cronOn(a, () => {}).pause()],
    [/^problem failing: The shards tenants .* on a: fetch failed/, (a) => shardsOn(a, { start: fetchFails })],
    [/^warning shard-count: .* no shard: b/, (a, b) => [shardsOn(a), shardsOn(b, { count: 3 })]],
    [
      /^problem failing: The processor forwarder has stopped.* m1 failed on a: fetch failed: connect ECONNREFUSED/,
      (a) => processorOn(a, { handler: fetchFails }),
    ],
    [
      /^warning failing: The processor forwarder is retrying the message m1/,
      (a) => processorOn(a, { handler: fetchFails, maxAttempts: Infinity }),
    ],
    [
      /^warning dead-letters: The processor forwarder has 1 dead letter\./,
      (a) => processorOn(a, { handler: fetchFails, deadLetter: true }),
    ],
    [
      /^problem hanging: The processor forwarder has spent over \d+ s on the message m1, on a/,
      (a) =>
        processorOn(a, { handler: (_, { signal }) => new Promise((end) => signal.addEventListener('abort', end)) }),
    ],
    [
      /^problem store: The processor forwarder cannot use its store on a: The broker is dead/,
      (a) => processorOn(a, {}, { status: async () => ({ connection: 'disconnected', error: 'The broker is dead' }) }),
    ],
    [/^problem runs-nowhere: The processor forwarder/, (a) => processorOn(a, { role: 'nobody' })],
    [/^warning suspended: The processor forwarder is deactivated/, async (a) => (await processorOn(a)).deactivate()],
    [/^problem restoring: A restore is unfinished/, (a) => a.registry.compareAndSet(RESTORE_KEY, undefined, 1)],
    [/^warning drained: a is drained/, (a) => a.drain()],
  ])('%s', async (expected, arrange) => {
    const sim = simulate();
    const [a, b] = await cluster(sim, 'ab', quiet);
    const registry = new Registry();
    registerMetrics(b, { registry });
    await sim.run(Promise.resolve(arrange(a, b)));
    await sim.advance(45_000);

    const { lines, code, findings } = await verdictOf(sim, b);
    expect(lines).toEqual([expect.stringMatching(expected)]);
    const [{ check, level, kind, name }] = findings;
    expect(code).toBe(level === 'problem' ? 1 : 0);
    const scraped = await registry.metrics();
    const own = `cluster="${CLUSTER}",member="b"`;
    expect(scraped).toContain(
      `coterie_finding{${own},check="${check}",level="${level}",kind="${kind}",name="${name}"} 1`,
    );
    expect(scraped).toContain(`coterie_healthy{${own}} ${1 - code}`);
  });

  test('that works is no finding', async () => {
    const sim = simulate();
    const both = await cluster(sim, 'ab');
    for (const channel of both) {
      singletonOn(channel);
      cronOn(channel, () => {});
      shardsOn(channel);
      await sim.run(processorOn(channel));
    }
    await sim.advance(25_000);
    expect(await verdictOf(sim, ...both)).toMatchObject({ lines: [], healthy: true, code: 0 });
  });

  test('that fails is found behind more than can be listed', async () => {
    const sim = simulate();
    const [a] = await cluster(sim, 'a', quiet);
    for (let index = 0; index < 500; index++) new Cron(a, `job${index}`, '0 0 29 2 *', () => {});
    cronOn(a, fetchFails);
    await sim.advance(11_000);
    const report = await sim.run(reportOn(a));
    expect([report.crons.length, report.cronsInAll]).toEqual([500, 501]);
    expect(report.findings).toMatchObject([{ check: 'failing', name: 'report' }]);
  });
});

describe('the members', () => {
  test('tell of one whose application is blocked, for as long as it is', async () => {
    const sim = simulate();
    const [a, b] = await cluster(sim, 'ab', quiet);
    sim.busy(a, 10_000);
    await sim.advance(5000);
    expect((await verdictOf(sim, b)).lines).toEqual([expect.stringMatching(/^warning blocked: The application on a /)]);
    await sim.advance(6000);
    expect((await verdictOf(sim, b)).lines).toEqual([]);
  });

  test('of a split are named, and so are those that the small side lacks', async () => {
    const sim = simulate();
    const [a, b, c] = await cluster(sim, 'abc', () => ({ ...LAN, ...quiet(), quorum: 1 }));
    const before = await reportOn(c);
    sim.partition([a, b], [c]);
    await sim.until(() => primary([a, b]) && together([c]));
    const why = 'Members are missing, and may have a leader of their own: a, b.';
    expect(await verdictOf(sim, c)).toMatchObject({ code: 3, lines: [`problem primary: No leader. ${why}`] });
    expect(await verdictOf(sim, c, a)).toMatchObject({
      code: 1,
      lines: [`problem split: The cluster is split into [a, b] and [c]. [c] may not act. ${why}`],
    });
    // Two reports from either side of one change.
    expect(verdictOn([before, await reportOn(a)]).findings).toEqual([]);
    expect(lines(verdictOn([await reportOn(a)], [c.self.address, '10.9.9.9:1']))).toEqual([
      'warning silent: Running but in no view, so paused or starting: c, the process at 10.9.9.9:1.',
    ]);

    await sim.run(c.admin.forcePrimary());
    await sim.until(() => c.lease);
    expect(await verdictOf(sim, a, c)).toMatchObject({
      code: 1,
      lines: [expect.stringMatching(/^problem two-primaries: .* twice: \[a, b\] and \[c\]/)],
    });
  });

  test('of a domain: a missing voter is a warning, and with no majority the voters are still listed', async () => {
    const fleet = new Fleet();
    const { sim, channels } = fleet;
    await fleet.up('abc');
    expect(await verdictOf(sim, channels.a)).toMatchObject({ lines: [] });
    fleet.crash('c');
    await sim.advance(10_000);
    expect(await verdictOf(sim, channels.a)).toMatchObject({
      code: 0,
      lines: [expect.stringMatching(/^warning voter-missing: The voter c is missing/)],
    });
    fleet.crash('b');
    await sim.advance(10_000);
    expect(await verdictOf(sim, channels.a)).toMatchObject({
      code: 3,
      findings: [{ check: 'primary' }, { check: 'no-master', message: expect.stringContaining('b, c') }],
    });
    expect((await reportOn(channels.a)).voters).toEqual(
      [...'abc'].map((name) => ({ name, voting: false, present: name === 'a' })),
    );
  });

  test('of a domain with no master say so in a primary view, also one that is no host', async () => {
    const fleet = new Fleet();
    const { sim, channels } = fleet;
    await fleet.up('abc');
    const bystander = sim.channel({ ...LAN, name: 'd', voters: fleet.voters });
    await sim.run(bystander.connect(CLUSTER).then(() => bystander.ready()));
    expect((await reportOn(bystander)).domain.master).toBe(fleet.masters);
    for (const name of 'abc') await sim.run(channels[name].drain());
    await sim.advance(1000);
    for (const channel of [channels.a, bystander]) {
      const { code, findings } = await verdictOf(sim, channel);
      expect([code, findings[0].check, channel.status().primary]).toEqual([3, 'no-master', true]);
    }
  });
});

test('a command in a finding can be pasted into a shell', () => {
  expect(command('cron', "it's $HOME", 'run')).toBe("`coterie cron 'it'\\''s $HOME' run`");
});

test('the docs list every finding', () => {
  const page = readFileSync(new URL('../../docs/troubleshooting.md', import.meta.url), 'utf8');
  expect(CHECKS.filter((check) => !page.includes(`\`${check}\``))).toEqual([]);
});
