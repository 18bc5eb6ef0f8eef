// Real processes on loopback. With a failure time-out of ten minutes, whatever happens here did not wait for a timer.
import { chmodSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { HASTY_MS, leaderAmong, realCluster, untilPrimary } from './support.ts';

test.each([
  ['defaults', {}],
  ['multicast: false', { multicast: false }],
])(
  'with %s the first process leads at once, and the next takes over after close() and after kill -9',
  async (_, options) => {
    const { start } = realCluster(options);
    const a = await start('a');
    await leaderAmong(a);
    const [b, c] = [await start('b'), await start('c')];
    await a.ask('send', 'hello');
    expect(await c.ask('increment')).toBe(1);

    expect(await a.close()).toBe(0);
    expect(await leaderAmong(b, c)).toBe(b);
    expect(await c.ask('increment')).toBe(2);
    await b.kill();
    await leaderAmong(c);
    expect(await c.ask('increment')).toBe(3);

    expect(c.all('view').map(({ names, cause }) => `${names} ${cause}`)).toEqual(['abc join', 'bc leave', 'c crash']);
    expect(c.all('message')).toEqual(['hello']);
    const tokens = [a, b, c].flatMap((member) => member.all('token'));
    expect([tokens.length, tokens[0] < tokens[1], tokens[1] < tokens[2]]).toEqual([3, true, true]);
  },
);

test('a leader that gets SIGSTOP is replaced, knows it on waking, and comes back last', async () => {
  const { start } = realCluster({ failureTimeoutMs: HASTY_MS });
  const all = await Promise.all([...'abc'].map((name) => start(name)));
  await untilPrimary(...all);
  const paused = await leaderAmong(...all);
  const rest = all.filter((member) => member !== paused);
  paused.child.kill('SIGSTOP');
  await untilPrimary(...rest);
  await leaderAmong(...rest);

  paused.child.kill('SIGCONT');
  await expect.poll(() => paused.ask('leadsOnWaking')).toBe(false);
  await untilPrimary(...all);
  expect(await leaderAmong(...all)).not.toBe(paused);
});

test('a newcomer does not lead while the only other member is paused', async () => {
  const { start } = realCluster({ failureTimeoutMs: 500 });
  const a = await start('a');
  await leaderAmong(a);
  a.child.kill('SIGSTOP');
  const b = await start('b');
  expect(await b.ask('status')).toMatchObject({ primary: false, reason: 'arbiter' });
  await a.kill();
  await leaderAmong(b);
});

test.runIf(process.platform === 'linux').each([
  ['the whole folder', ''],
  ['the sockets', 'members'],
])('a newcomer does not lead beside a paused member after %s was deleted', async (_, part) => {
  const { start, env } = realCluster();
  const a = await start('a');
  await leaderAmong(a);
  const { self } = await a.ask('status');
  a.child.kill('SIGSTOP');
  rmSync(join(env.COTERIE_HOME, part), { recursive: true });
  const b = await start('b');
  const why = expect.stringContaining(`${self.address} is running on this host but does not answer`);
  expect(await b.ask('status')).toMatchObject({ primary: false, why });
  await a.kill();
  await leaderAmong(b, await start('c'));
});

test('nothing keeps a process alive after close(), and it leaves only its private secret and its state behind', async () => {
  const { start, env } = realCluster();
  const members = [await start('a'), await start('b')];
  await members[1].ask('increment');
  expect(await Promise.all(members.map((member) => member.close()))).toEqual([0, 0]);
  expect(readdirSync(env.COTERIE_HOME).sort()).toEqual(['members', 'secret', 'state']);
  expect(readdirSync(join(env.COTERIE_HOME, 'members'))).toEqual([]);
  expect(statSync(join(env.COTERIE_HOME, 'secret')).mode & 0o077).toBe(0);
});

test('a secret file that others can read is refused', async () => {
  const { start, env } = realCluster();
  const path = join(env.COTERIE_HOME, 'secret');
  writeFileSync(path, 'a secret for all to see');
  chmodSync(path, 0o644);
  const a = await start('a');
  expect(a.all('refused')).toEqual([{ code: 'INVALID_OPTION', message: expect.stringContaining(path) }]);
});

test('a port that is taken is refused, and the process can end', async () => {
  const { start } = realCluster();
  const { self } = await (await start('a')).ask('status');
  const b = await start('b', { port: Number(self.address.split(':')[1]) });
  expect(b.all('refused')).toEqual([{ code: 'NETWORK', message: expect.stringContaining(self.address) }]);
  expect(await b.exited).toBe(0);
});

test('two clusters and two secrets on one group never share a view or a message', async () => {
  const { start } = realCluster({ failureTimeoutMs: 500, quorum: 1 });
  const [a, otherCluster, otherSecret] = await Promise.all([
    start('a'),
    start('x', {}, { COTERIE_CLUSTER: `other-${process.pid}` }),
    start('y', { secret: 'quite another secret' }),
  ]);
  const all = [a, otherCluster, otherSecret];
  await Promise.all(all.map((member, index) => member.ask('send', index)));
  const leastDropped = async () => {
    const { cluster, secret } = (await a.ask('status')).counters.dropped;
    return Math.min(cluster, secret);
  };
  await expect.poll(leastDropped).toBeGreaterThan(3);

  expect(
    all
      .map((member) =>
        member
          .all('view')
          .map(({ names }) => names)
          .join(''),
      )
      .join(),
  ).toMatch(/^a+,x+,y+$/);
  await expect.poll(() => all.map((member) => member.all('message'))).toEqual([[0], [1], [2]]);
  await expect.poll(() => a.log.match(/no secret opens/g)).toHaveLength(1);
});

test('the secret is rotated by restarting one member at a time, and the cluster lives on', async () => {
  const [OLD, NEW] = ['the old secret of ours', 'the new secret of ours'];
  const { start } = realCluster();
  let member = await start('a', { secret: OLD });
  for (const [index, secret] of [[OLD, NEW], [NEW, OLD], [NEW]].entries()) {
    const next = await start('bcd'[index], { bind: 'loopback' }, { COTERIE_SECRET: secret.join(', ') });
    expect(await next.ask('increment')).toBe(index + 1);
    await member.close();
    member = next;
  }
  await leaderAmong(member);
});

test('a 64 MB message arrives intact', async () => {
  const { start } = realCluster();
  const members = [await start('a'), await start('b'), await start('c')];
  const digest = await members[1].ask('sendBytes', 64 * 2 ** 20);
  await expect.poll(() => members.map((member) => member.all('message'))).toEqual([[digest], [digest], [digest]]);
});

test('a member logs one line as it starts, and warns once of a small receive buffer', async () => {
  const { start, env } = realCluster();
  const a = await start('a', { receiveBufferBytes: 212_992 }, { COTERIE_LOG_LEVEL: 'info' });
  const { self } = await a.ask('status');
  await a.close();
  const lines = a.log.trim().split('\n').map(JSON.parse);
  expect(lines.filter(({ cluster }) => cluster)).toMatchObject([
    { member: 'a', cluster: env.COTERIE_CLUSTER, address: self.address },
  ]);
  expect(lines.filter(({ level }) => level >= 40)).toMatchObject([
    { grantedBytes: 212_992, msg: expect.stringContaining('rmem_max') },
  ]);
});
