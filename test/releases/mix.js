// Mixes this build with one that it cannot talk to, on real processes, and fails if two ever lead at once.
// Usage: node test/releases/mix.js OLD_BUILD [SETTING...]
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { Argument, Command } from 'commander';
import { INTERFACE, Network } from '../support/hosts.js';

const TIMEOUT_MS = 1500;
const ARBITER_LEASE_MS = 2000;
/** Longer than any wait before a founding. */
const STEP_MS = 6 * TIMEOUT_MS;
const NAMES = ['a', 'b', 'c'];
const LAN = { bind: INTERFACE, secret: 'a secret for the tests', port: 7800 };

const SETTINGS = {
  host: () => ({}),
  count: () => ({ ...LAN, quorum: 2 }),
  seeds: ({ seeds }) => ({ ...LAN, quorum: 'seeds', multicast: false, seeds }),
  voters: ({ folder, name }) => ({
    ...LAN,
    voters: NAMES,
    dataDir: NAMES.includes(name) ? join(folder, name) : undefined,
  }),
};

/** Two members of the second build start beside the three of the first, and go. Then the three are replaced in turn. */
async function roll(setting, from, to) {
  const network = await Network.create(setting === 'host' ? 1 : 5);
  const folder = mkdtempSync(join(tmpdir(), 'coterie-'));
  const seeds = network.hosts.slice(0, NAMES.length).map(({ address }) => address);
  const env = { ...process.env, COTERIE_HOME: join(folder, 'home'), COTERIE_LOG_LEVEL: 'silent' };
  const [members, terms, leaders] = [new Map(), new Map(), []];

  function start(name, { path, label }) {
    const options = { name, failureTimeoutMs: TIMEOUT_MS, ...SETTINGS[setting]({ seeds, folder, name }) };
    if (label === 'new') options.arbiterLeaseMs = ARBITER_LEASE_MS;
    const host = network.hosts['abcde'.indexOf(name)] ?? network.hosts[0];
    const child = host.spawn(
      process.execPath,
      [join(import.meta.dirname, 'member.js'), path, JSON.stringify(options)],
      { env },
    );
    createInterface(child.stderr).on(
      'line',
      (line) => /^\w*Error/.test(line) && console.log(`  ${label} ${name}: ${line}`),
    );
    createInterface(child.stdout).on('line', (line) => {
      const { term, at } = JSON.parse(line);
      const key = `${child.pid} ${term}`;
      terms.set(key, { who: `${label} ${name}`, from: terms.get(key)?.from ?? at, until: at });
    });
    child.stdin.on('error', () => {});
    members.set(name, { child, exited: once(child, 'exit') });
  }
  function stop(name) {
    members.get(name).child.stdin.end();
    return members.get(name).exited;
  }
  async function watch() {
    await sleep(STEP_MS);
    const now = Number(process.hrtime.bigint()) / 1e6;
    leaders.push(
      [...terms.values()].flatMap(({ who, until }) => (now - until < 500 ? who : [])).join(' and ') || 'none',
    );
  }

  try {
    for (const name of NAMES) start(name, from);
    for (let waits = 0; terms.size === 0 && waits < 10; waits++) await sleep(STEP_MS);
    await watch();
    for (const name of 'de') start(name, to);
    await watch();
    await Promise.all([...'de'].map(stop));
    for (const name of NAMES) {
      await stop(name);
      start(name, to);
      await watch();
    }
  } finally {
    await network.close();
    rmSync(folder, { recursive: true, force: true });
  }
  const all = [...terms.values()];
  const twins = all.filter((one) =>
    all.some((other) => other !== one && other.from <= one.until && one.from <= other.until),
  );
  const verdict = twins.length > 0 ? `TWO LEADERS: ${JSON.stringify(twins)}` : 'never two';
  console.log(
    `${setting}, ${from.label} to ${to.label}: ${verdict}. The leader after each step: ${leaders.join(', ')}`,
  );
  // With no leader to begin with, nothing was shown.
  if (twins.length > 0 || leaders[0] === 'none') process.exitCode = 1;
}

const [path, chosen] = new Command('node test/releases/mix.js')
  .argument('<old>', 'the folder of the other release, built')
  .addArgument(new Argument('[settings...]', 'by default, all').choices(Object.keys(SETTINGS)))
  .parse().processedArgs;
const old = { label: 'old', path: resolve(path) };
const current = { label: 'new', path: join(import.meta.dirname, '../..') };
for (const setting of chosen.length > 0 ? chosen : Object.keys(SETTINGS)) {
  await roll(setting, old, current);
  await roll(setting, current, old);
}
