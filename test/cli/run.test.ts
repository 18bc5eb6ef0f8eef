import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { constants, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { programEnvironment } from '../../src/cli/commands/run/environment.ts';
import { coterie } from '../support/command.ts';
import { ownCluster, startNode, temporaryFolder } from '../support/processes.ts';
import { living, started, stateOf, stubbornProgram } from '../support/run.ts';

/** No test could wait this out, so a takeover under it did not come from a time-out. */
const ENDLESS_MS = 600_000;
const SHORT_MS = 4000;

const environment = (timeoutMs = ENDLESS_MS) => ({ ...ownCluster(), COTERIE_FAILURE_TIMEOUT_MS: `${timeoutMs}` });
const shell = (script: string) => ['sh', '-c', script];

/** Each wrapper leads a session, as it would under a shell or a service manager. */
async function wrap(env, program: string[], flags: string[] = []) {
  const wrapper = coterie.start(['run', 'worker', ...flags, '--', ...program], env, { detached: true });
  await expect.poll(() => wrapper.errors.join()).toContain('stands by');
  return wrapper;
}

async function pair() {
  const [env, program] = [environment(), stubbornProgram()];
  const first = await wrap(env, program, ['--grace-ms', '200']);
  const run = await started(first);
  const second = await wrap(env, program, ['--grace-ms', '200']);
  const succession = async () => {
    const next = await started(second);
    expect(living(run.pids)).toEqual([]);
    expect(next.token).toBeGreaterThan(run.token);
  };
  return { env, first, second, run, succession };
}

test("the database's URL is withheld from a program wherever the wrapper takes it from", () => {
  const [ours, general] = [{ COTERIE_DATABASE_URL: 'ours' }, { DATABASE_URL: 'general' }];
  expect(programEnvironment({ ...ours, ...general }, { database: true })).toEqual(general);
  expect(programEnvironment(general, { database: true })).toEqual({});
  expect(programEnvironment(general, { database: true, passEnv: ['DATABASE_URL'] })).toEqual(general);
});

describe('as the program would be by itself', () => {
  test('it has its arguments, input and output, and gives its exit code', async () => {
    const script = 'read line; echo "$line|$0|$1"; echo trouble >&2; exit 7';
    const wrapper = await wrap(environment(), [...shell(script), 'two words', '--json']);
    wrapper.child.stdin.end('hello\n');
    expect(await wrapper.exited).toBe(7);
    expect(wrapper.lines).toEqual(['hello|two words|--json']);
    expect(wrapper.errors).toContain('trouble');
  });

  test('it inherits none of the sockets, and its death by a signal is told as a shell would', async () => {
    const sockets = (pid) => `find /proc/${pid}/fd -lname 'socket:*' ! -name '[012]' | wc -l`;
    const program = shell(`${sockets('$$')}; ${sockets('$PPID')}; kill -USR2 $$`);
    const { code, stdout, stderr } = await coterie.run(['run', 'worker', '--json', '--', ...program], environment());
    const [own, guards] = stdout.split('\n').map(Number);
    expect([code, own, guards > 0]).toEqual([140, 0, true]);
    expect(JSON.parse(stderr.split('\n').at(-1))).toMatchObject({ event: 'exited', name: 'worker', code: 140 });
  });

  test("it gets Coterie's credentials only if asked", async () => {
    const env = {
      ...environment(),
      COTERIE_BIND: 'loopback',
      COTERIE_SECRET: 's'.repeat(32),
      COTERIE_DOMAIN_TOKEN: 't',
      DATABASE_URL: 'own',
    };
    const program = shell('echo "$COTERIE_SECRET,$COTERIE_DOMAIN_TOKEN,$DATABASE_URL"');
    const run = (...flags) => coterie.run(['run', 'worker', ...flags, '--', ...program], env);
    expect((await run()).stdout).toBe(',,own');
    expect((await run('--pass-env', ' coterie_secret,')).stdout).toBe(`${env.COTERIE_SECRET},,own`);
    expect(await run('--pass-env', 'COTERIE_SECERT')).toMatchObject({ code: 2, stdout: '' });
  });

  test('its output blocks when the pipe is full', async () => {
    const program = shell('grep -h flags /proc/$$/fdinfo/1 /proc/$$/fdinfo/2');
    const { stdout } = await coterie.run(['run', 'worker', '--', ...program], environment());
    const flags = stdout.split('\n').map((line) => Number.parseInt(line.split('\t')[1], 8));
    expect(flags.map((flag) => flag & constants.O_NONBLOCK)).toEqual([0, 0]);
  });

  test('it gets signals, which leave a standby alone unless they ask it to stop', async () => {
    const env = environment();
    const traps = 'trap "echo HUP" HUP; trap "echo USR1" USR1; trap "echo INT; exit 5" INT';
    const program = shell(`${traps}; echo up; for i in $(seq 3000); do sleep 0.1; done`);
    const wrapper = await wrap(env, program);
    const standby = await wrap(env, program);
    for (const [index, signal] of ['SIGHUP', 'SIGUSR1'].entries()) {
      await expect.poll(() => wrapper.lines.length).toBe(index + 1);
      for (const { child } of [wrapper, standby]) child.kill(signal);
    }
    await expect.poll(() => wrapper.lines.length).toBe(3);
    standby.child.kill('SIGTERM');
    expect([await standby.exited, standby.lines]).toEqual([0, []]);
    wrapper.child.kill('SIGINT');
    expect([await wrapper.exited, wrapper.lines]).toEqual([5, ['up', 'HUP', 'USR1', 'INT']]);
  });
});

describe('the successor starts only once every process is gone', () => {
  test('when the wrapper is asked to stop', async () => {
    const { first, succession } = await pair();
    first.child.kill('SIGTERM');
    await succession();
    expect(await first.exited).toBe(137);
  });

  test('when the program dies and leaves children', async () => {
    const { first, run, succession } = await pair();
    // Once orphaned, this one has no tie to the program left.
    process.kill(run.pids[4], 'SIGKILL');
    process.kill(run.pids[0], 'SIGUSR2');
    await succession();
    expect(await first.exited).toBe(140);
  });

  test("when the wrapper's process group is killed", async () => {
    const { first, succession } = await pair();
    process.kill(-first.child.pid, 'SIGKILL');
    await succession();
  });

  test('when all that is named node is killed', async () => {
    const { first, run, succession } = await pair();
    const named = (pid) =>
      ['comm', 'cmdline'].some((file) => /node|coterie/.test(readFileSync(`/proc/${pid}/${file}`, 'utf8')));
    expect([first.child.pid, run.guard].filter(named)).toEqual([first.child.pid]);
    first.child.kill('SIGKILL');
    await succession();
  });

  test('when the guard is killed', async () => {
    const { run, succession } = await pair();
    process.kill(run.guard, 'SIGKILL');
    await succession();
  });

  test('when the guard is paused, and the wrapper asked to stop', async () => {
    const { first, run, succession } = await pair();
    process.kill(run.guard, 'SIGSTOP');
    first.child.kill('SIGTERM');
    await succession();
  });

  test("when the wrapper is killed and the guard is slow: the member's sockets stay open", async () => {
    const { first, run, succession } = await pair();
    const listening = socketsOf(first.child.pid);
    expect(listening).toHaveLength(2);
    for (const pid of [first.child.pid, run.guard]) {
      process.kill(pid, 'SIGSTOP');
      await expect.poll(() => stateOf(pid)).toBe('T');
    }
    first.child.kill('SIGKILL');
    await once(first.child, 'exit');
    expect(socketsOf(run.guard)).toEqual(listening);
    process.kill(run.guard, 'SIGCONT');
    await succession();
  });

  test('when the wrapper is paused, which stands by again once it wakes', async () => {
    // Of two members, only the elder can go on without the other.
    const [env, program] = [environment(SHORT_MS), stubbornProgram()];
    const elder = coterie.start(['run', 'other', '--', 'sleep', '300'], env);
    await expect.poll(() => elder.errors.join()).toContain('starts here');
    const first = await wrap(env, program);
    const run = await started(first);
    const second = await wrap(env, program);

    process.kill(-first.child.pid, 'SIGSTOP');
    const next = await started(second);
    expect(living(run.pids)).toEqual([]);
    process.kill(-first.child.pid, 'SIGCONT');
    await expect.poll(() => first.errors.join()).toContain('was stopped');
    second.child.kill('SIGKILL');
    expect((await started(first, 1)).token).toBeGreaterThan(next.token);
  });
});

test('a program that is cut off gets SIGTERM before it is killed', async () => {
  const program = shell('trap "echo TERM; exit" TERM; echo up; sleep 300 & wait');
  const wrapper = await wrap(environment(8000), program);
  await expect.poll(() => wrapper.lines).toEqual(['up']);
  wrapper.child.kill('SIGSTOP');
  await expect.poll(() => wrapper.lines).toEqual(['up', 'TERM']);
  wrapper.child.kill('SIGCONT');
  await expect.poll(() => wrapper.lines).toEqual(['up', 'TERM', 'up']);
});

test('resigning moves the program, and its wrapper stands by', async () => {
  const { env, first, second, succession } = await pair();
  const script = `
    import { Channel, resignSingleton } from 'coterie';
    const channel = new Channel();
    await channel.connect(process.env.COTERIE_CLUSTER);
    await resignSingleton(channel, 'worker');
    await channel.close();`;
  expect(await startNode(['--input-type=module', '-e', script], env).exited).toBe(0);
  await succession();
  second.child.kill('SIGKILL');
  await started(first, 1);
});

test('with --cron each tick runs once, whatever its exit code, and also across a crash', async () => {
  const env = environment();
  const program = shell('echo "$COTERIE_SCHEDULED_AT $COTERIE_TOKEN"; exit 1');
  const flags = ['--cron', '* * * * * *', '--timezone', 'UTC'];
  const first = await wrap(env, program, flags);
  const second = await wrap(env, program, flags);
  const before = first.lines.length;
  await expect.poll(() => first.lines.length).toBeGreaterThan(before + 1);
  expect(second.lines).toEqual([]);
  first.child.kill('SIGKILL');
  await expect.poll(() => second.lines.length).toBeGreaterThan(1);

  const runs = [...first.lines, ...second.lines].map((line) => line.split(' '));
  for (const column of [runs.map(([at]) => Date.parse(at)), runs.map(([, token]) => Number(token))]) {
    for (const [index, value] of column.entries()) expect(value).toBeGreaterThan(column[index - 1] ?? 0);
  }
});

test.each([
  [['--cron', 'often', '--', 'true'], 2, 'The cron pattern "often" is refused'],
  [['--', './no-such-program'], 127, 'cannot start ./no-such-program: it was not found'],
  [['--', '/etc/passwd'], 126, 'it is not executable'],
  [['sleep', '1'], 2, 'Put -- before the program'],
  [['--grace-ms', 'soon', '--', 'true'], 2, '--grace-ms takes a whole number'],
  [['--database', '--cron', '* * * * *', '--', 'true'], 2, '--cron needs a cluster'],
  [['--lease-ms', '500', '--', 'true'], 2, 'only with --database'],
  [['--database', '--', 'true'], 2, 'COTERIE_DATABASE_URL'],
])('run worker %j is refused', async (args, code, message) => {
  const env = { ...environment(), COTERIE_DATABASE_URL: '', DATABASE_URL: '' };
  expect(await coterie.run(['run', 'worker', ...args], env)).toMatchObject({
    code,
    stderr: expect.stringContaining(message),
  });
});

/** The local addresses of the TCP and Unix sockets on which a process listens. */
function socketsOf(pid: number) {
  const lines = execFileSync('ss', ['-Hlnptx'], { encoding: 'utf8' }).split('\n');
  return lines.filter((line) => line.includes(`pid=${pid},`)).map((line) => line.split(/\s+/)[4]);
}

test('a script with CRLF line ends is not said to be missing', async () => {
  const script = join(temporaryFolder(), 'worker.sh');
  writeFileSync(script, '#!/bin/sh\r\necho up\r\n', { mode: 0o755 });
  const result = await coterie.run(['run', 'worker', '--', script], environment());
  expect(result).toMatchObject({ code: 127, stderr: expect.stringContaining('ends in CRLF') });
});
