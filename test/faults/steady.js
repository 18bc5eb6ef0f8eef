// Shows that members which are slow, but alive, stay in the view. They run with the default failure time-out.
import { availableParallelism, loadavg } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { Argument, Command } from 'commander';
import { violations } from 'coterie/testing';
import { whyNoHosts } from '../support/hosts.js';
import { now } from './clock.js';
import { Cluster } from './cluster.js';
import { positive } from './flags.js';
import { historyOf } from './history.js';

const BLOCK_MS = 5000;
/** Each second, so that a member is blocked every 20 on average, and now and then twice in a row. */
const BLOCK_CHANCE = 1 / 20;

const command = new Command('npm run test:steady --')
  .description('Keeps five healthy members under stress, and fails if their view changes or a lease lapses.')
  .addArgument(new Argument('<stress>', 'busy cores, or blocked event loops').choices(['busy', 'blocked']))
  .option('--seconds <count>', 'for how long', positive, 600)
  .option('--nice <level>', 'how readily the processes that keep the cores busy give way, up to 19', positive)
  .parse();
const [stress] = command.args;
const { seconds, nice = 0 } = command.opts();
const obstacle = whyNoHosts();
if (obstacle) command.error(obstacle);

const cluster = new Cluster({ setting: 'count', maxBlockedMs: 30_000 });
const loads = [];
let [blocks, from, until] = [0];
try {
  await cluster.open();
  const stuck = await cluster.recover();
  if (stuck) throw new Error(`The cluster did not form. ${stuck}`);
  const spin = `for (const end = Date.now() + ${seconds * 1000}; Date.now() < end; );`;
  for (let core = 0; stress === 'busy' && core < availableParallelism(); core++) {
    cluster.network.bridge.spawn('nice', ['-n', `${nice}`, process.execPath, '-e', spin]);
  }
  for (from = now(); now() - from < seconds * 1000; await sleep(1000)) {
    loads.push(loadavg()[0]);
    for (const member of cluster.running.filter(() => stress === 'blocked' && Math.random() < BLOCK_CHANCE)) {
      setTimeout(() => member.block(BLOCK_MS), Math.random() * 1000);
      blocks++;
    }
  }
} finally {
  until = now();
  await cluster.close();
}

const records = cluster.processes.flatMap((member) => member.records).filter(({ at }) => at > from && at < until);
const count = (what) => records.filter(what).length;
const views = count(({ type }) => type === 'view');
const lapses = count(({ type, primary }) => type === 'status' && !primary);
const elections = count(({ resource }) => resource === 'election');
const broken = [...cluster.crashes(), ...violations(historyOf(cluster))];
const meanLoad = loads.reduce((sum, load) => sum + load) / loads.length;
console.log(`${seconds} s ${stress}, ${blocks} blocks of ${BLOCK_MS} ms, on ${availableParallelism()} cores`);
console.log(`Load: ${Math.min(...loads)} to ${Math.max(...loads)}, mean ${meanLoad.toFixed(1)}`);
console.log(`${views} views installed, ${lapses} leases lapsed, ${elections} elections`);
if (views + lapses + broken.length === 0) cluster.discardEvidence();
else command.error([...broken, `Evidence: ${cluster.keepEvidence()}`].join('\n'));
