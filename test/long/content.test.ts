import { createHash, randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { processDomain } from '../domain/processes.ts';
import { call } from '../domain/real.ts';

test('200 MB reach every candidate without sitting in memory, or changing the view or the master', {
  timeout: 400_000,
}, async () => {
  const { start } = processDomain();
  const hosts = [...'abc'].map((name) => start(name, { candidate: true, http: { port: 0 } }));
  const reports = () => Promise.all(hosts.map(({ report }) => report()));
  await reports();
  const before = await reports();

  const [digest, block] = [createHash('sha256'), randomBytes(1_000_000)];
  async function* body() {
    for (let count = 0; count < 200; count++) {
      digest.update(block);
      yield block;
    }
  }
  const uploaded = await call(`${before[0].masterUrl}/content`, { method: 'POST', body: body(), duplex: 'half' });
  expect(uploaded.body).toEqual({ hash: digest.digest('hex'), size: 200_000_000 });
  await expect
    .poll(async () => (await hosts[0].report()).content[0].holders, { interval: 500, timeout: 200_000 })
    .toHaveLength(3);

  for (const [index, { view, token, peakBytes }] of (await reports()).entries()) {
    expect([view, token]).toEqual([before[index].view, before[index].token]);
    expect(peakBytes - before[index].peakBytes).toBeLessThan(150_000_000);
  }
});
