import { rmSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { describe, expect, test } from 'vitest';
import { whyNoHosts } from '../support/hosts.js';
import { startNode } from '../support/processes.ts';

async function run(script: string, flags: string) {
  const { lines, errors, exited } = startNode([fileURLToPath(new URL(script, import.meta.url)), ...flags.split(' ')]);
  return { code: await exited, output: [...lines, ...errors].join('\n') };
}

describe.skipIf(whyNoHosts())('real processes', { timeout: 300_000 }, () => {
  test('junk on the UDP and TCP ports changes nothing', async () => {
    const { code, output } = await run('junk/main.js', '--packets 5000');
    expect(output).toContain('The view held');
    expect(code).toBe(0);
  });

  test('the campaign fails when leases last too long', async () => {
    const { code, output } = await run('main.js', '--sabotage leases --settings count --only link-down --faults 10');
    const evidence = /Evidence: (.*)/.exec(output)?.[1];
    if (evidence) rmSync(evidence, { recursive: true });
    expect(output).toMatch(/X1: \S+ took \w+ at [\d.]+, while \S+ held it/);
    expect(code).toBe(1);
  });
});
