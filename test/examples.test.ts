import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { ownCluster, startNode, temporaryFolder } from './support/processes.ts';

/** Returns a function that starts examples in one cluster. */
function examples(extra = {}) {
  const env = { ...ownCluster(), COTERIE_FAILURE_TIMEOUT_MS: '30000', ...extra };
  return (file: string, ...args: string[]) => startNode([`examples/${file}`, ...args], env);
}

const says = ({ lines }, line: string) => expect.poll(() => lines).toContain(line);
const lastSays = ({ lines }, line: string) => expect.poll(() => lines.at(-1)).toBe(line);

/** A process whose parent was killed may stay a zombie, where nothing reaps it. */
function isAlive(pid: number) {
  try {
    process.kill(pid, 0);
    return !existsSync('/proc/self') || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

test('first.js says who is first, and the next is when that one is killed', async () => {
  const start = examples();
  const a = start('first.js', 'a');
  await says(a, 'a is first');
  const b = start('first.js', 'b');
  await says(b, 'b is not first');
  a.child.kill('SIGKILL');
  await says(b, 'b is first');
  b.child.kill('SIGINT');
  expect(await b.exited).toBe(0);
});

test('chat.js carries lines as plain text, and leaves at the end of its input', async () => {
  const start = examples();
  const [ann, bob] = [start('chat.js', 'ann'), start('chat.js', 'bob')];
  await says(ann, '* bob is here');
  ann.child.stdin.end('hello\r\n\u001b[2Jbye\n');
  await says(bob, '* ann has gone');
  expect(bob.lines.slice(-3)).toEqual(['ann: hello', 'ann:  [2Jbye', '* ann has gone']);
  expect(await ann.exited).toBe(0);
});

describe('singleton.js', () => {
  function nodes(...flags: string[]) {
    const start = examples();
    return async (name: string) => {
      const node = start('singleton.js', name, '--every-ms', '50', ...flags);
      await expect.poll(() => node.lines.some((line) => line.startsWith('query'))).toBe(true);
      return node;
    };
  }

  test('fails over on Ctrl+C, and no query fails', async () => {
    const node = nodes();
    const [one, two] = [await node('node1'), await node('node2')];
    await says(two, 'query: it runs on node1');
    one.child.kill('SIGINT');
    expect([await one.exited, one.lines.at(-1)]).toEqual([0, 'stopped here']);
    await says(two, 'query: it runs on node2');
    expect(two.lines.filter((line) => /^query: (?!it runs on)/.test(line))).toEqual([]);
  });

  test('moves to a preferred node', async () => {
    const node = nodes('--prefer', 'node3', 'node2');
    const one = await node('node1');
    await node('node2');
    await lastSays(one, 'query: it runs on node2');
    expect(one.lines).toContain('stopped here');
  });

  test('runs on one node with the random policy', async () => {
    const node = nodes('--random');
    const both = [await node('node1'), await node('node2')];
    const runs = ({ lines }) => lines.findLast((line) => /^(started|stopped)/.test(line))?.startsWith('started');
    const agreed = () => {
      const running = both.filter(runs);
      const answer = `query: it runs on node${both.indexOf(running[0]) + 1}`;
      return running.length === 1 && both.every(({ lines }) => lines.at(-1) === answer);
    };
    await expect.poll(agreed).toBe(true);
  });

  test('needs two nodes with quorum 2', async () => {
    const nowhere =
      'query: example is not running anywhere: it is below its quorum: it has 1 of the 2 providers that it needs';
    const node = nodes('--quorum', '2');
    const one = await node('node1');
    expect(one.lines[0]).toBe(nowhere);
    const two = await node('node2');
    await says(two, 'query: it runs on node1');
    two.child.kill('SIGKILL');
    await says(one, 'stopped here');
    await lastSays(one, nowhere);
    expect(one.lines).toEqual(expect.arrayContaining(['the quorum is reached', 'the quorum is lost']));
  });
});

test('fastify-cron.js runs each tick once across the death of a worker, and closes on SIGTERM', async () => {
  const app = examples({ PORT: '0' })('fastify-cron.js');
  const logged = (start: string) =>
    app.lines.map((line) => JSON.parse(line)).filter(({ msg }) => msg.startsWith(start));
  const runs = () => logged('The report runs');
  await expect.poll(() => logged('Server listening')).toHaveLength(3);
  await expect.poll(runs).not.toEqual([]);
  const url = logged('Server listening')[0].msg.split(' ').at(-1);
  expect(await (await fetch(url)).json()).toMatchObject({ worker: expect.stringMatching(/^worker\d$/) });

  const [{ pid }] = runs();
  process.kill(pid, 'SIGKILL');
  await expect.poll(() => runs().at(-1).pid).not.toBe(pid);
  app.child.kill('SIGTERM');
  expect([await app.exited, app.errors]).toEqual([0, []]);
  expect(new Set(runs().map(({ scheduledAt }) => scheduledAt)).size).toBe(runs().length);
  expect(logged('Server listening').filter((line) => isAlive(line.pid))).toEqual([]);
});

test('fencing.js refuses the stale token', async () => {
  const { lines, exited } = examples()('fencing.js');
  expect(await exited).toBe(0);
  expect(lines.join('\n')).toMatch(/leads \(true\).*b writes.*a is refused.*holds "from b"$/s);
});

describe('the demo', () => {
  function demo() {
    const folder = temporaryFolder();
    const env = { TMPDIR: folder, COTERIE_FAILURE_TIMEOUT_MS: '30000', COTERIE_BIND: 'ignored' };
    const started = startNode(['examples/demo/main.js'], env);
    const pids = () => started.lines.flatMap((line) => line.match(/(?<=as process )\d+/) ?? []).map(Number);
    return { ...started, pids, leftBehind: () => [...pids().filter(isAlive), ...readdirSync(folder)] };
  }

  test('shows three failovers and a counter that goes on, and leaves nothing behind', async () => {
    const { lines, errors, exited, pids, leftBehind } = demo();
    expect(await exited, errors.join('\n')).toBe(0);
    expect(lines).toContainEqual(expect.stringMatching(/view .* \(4\) \[node1, node2, node3, node4\]/));
    expect(lines.flatMap((line) => line.match(/node\d(?= led after [\d.]+ ms)/) ?? [])).toEqual([
      'node2',
      'node3',
      'node4',
    ]);
    const values = lines.flatMap((line) => line.match(/(?<=counts )\d+/) ?? []);
    expect(values.length).toBeGreaterThanOrEqual(12);
    expect(new Set(values).size).toBe(values.length);
    expect([pids().length, leftBehind()]).toEqual([4, []]);
  });

  test.each(['SIGINT', 'SIGKILL'])('leaves nothing behind after %s', async (signal) => {
    const { child, exited, pids, leftBehind } = demo();
    await expect.poll(() => pids().length).toBeGreaterThanOrEqual(2);
    child.kill(signal);
    expect(await exited).toBe(signal === 'SIGINT' ? 130 : signal);
    await expect.poll(leftBehind).toEqual([]);
  });
});
