import { rmSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { describe, expect, onTestFinished, test } from 'vitest';
import { checkers } from '../../src/testing/index.ts';
import { Cluster } from '../faults/cluster.js';
import { historyOf } from '../faults/history.js';
import { whyNoHosts } from '../support/hosts.js';
import { startNode } from '../support/processes.ts';

async function run(script: string, flags: string) {
  const { lines, errors, exited } = startNode([
    fileURLToPath(new URL(`../faults/${script}`, import.meta.url)),
    ...flags.split(' '),
  ]);
  return { code: await exited, output: [...lines, ...errors].join('\n') };
}

describe.skipIf(whyNoHosts())('real processes', { timeout: 300_000 }, () => {
  test('junk on the UDP and TCP ports changes nothing', async () => {
    const { code, output } = await run('junk/main.js', '--packets 5000');
    expect(output).toContain('The view held');
    expect(code).toBe(0);
  });

  test('the campaign fails when the counter is wrong', async () => {
    const flags = '--sabotage counter --settings host --only block --faults 1 --timeout-ms 4000';
    const { code, output } = await run('main.js', flags);
    const evidence = /Evidence: (.*)/.exec(output)?.[1];
    if (evidence) rmSync(evidence, { recursive: true });
    expect(output).toMatch(/R1: The operations on jobs .* are not linearizable/);
    expect(code).toBe(1);
  });

  test('two leaders show in the history, though the first is paused and then killed', async () => {
    const cluster = new Cluster({ setting: 'count', sabotage: 'leases' });
    onTestFinished(() => cluster.close().then(() => cluster.discardEvidence()));
    await cluster.open();
    expect(await cluster.recover()).toBeUndefined();
    const { leader } = cluster;
    cluster.member(leader).child.kill('SIGSTOP');
    await expect.poll(() => cluster.leader).not.toBe(leader);
    await cluster.close();
    expect(checkers.X1(historyOf(cluster))).toMatch(new RegExp(`while ${leader}\\.\\S+ held it`));
  });
});
