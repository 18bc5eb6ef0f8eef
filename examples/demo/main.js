// `npm start`: real processes form a cluster, and its leader is killed.
import { Cluster, nowMs } from './cluster.js';

const LIMIT_MS = 55_000;

const cluster = new Cluster();
setTimeout(() => cluster.fail(`it did not finish in ${LIMIT_MS} ms`), LIMIT_MS);

const shown = new Set();
cluster.on('event', ({ type, name, text, token, value }) => {
  if (type === 'elected') console.log(`  ${name} leads, with the fencing token ${token}`);
  if (type === 'count') console.log(`  ${name} counts ${value}`);
  if (type !== 'view' || shown.has(text)) return;
  shown.add(text);
  console.log(`  view ${text}`);
});

const ofType = (type) => (event) => event.type === type;
const counting = () => cluster.wait(nowMs(), 3, ofType('count'));
const agreed = (sinceMs, { length } = cluster.names) =>
  cluster.wait(sinceMs, length, ({ type, size }) => type === 'view' && size === length);

async function join(name) {
  const sinceMs = nowMs();
  console.log(`Starting ${name}, as process ${cluster.start(name)}`);
  await agreed(sinceMs);
  await cluster.wait(0, 1, ofType('elected'));
}

async function loseLeader(how) {
  const { name } = cluster.events.findLast(ofType('elected'));
  console.log(how === 'kill' ? `\nkill -9 ${name}, the leader` : `\n${name}, the leader, closes its channel`);
  const sinceMs = cluster.stop(name, how);
  const [views, [next]] = await Promise.all([agreed(sinceMs), cluster.wait(sinceMs, 1, ofType('elected'))]);
  const after = (atMs) => `${(atMs - sinceMs).toFixed(1)} ms`;
  const viewAtMs = Math.max(...views.map(({ atMs }) => atMs));
  console.log(`=> All had the new view after ${after(viewAtMs)}, and ${next.name} led after ${after(next.atMs)}`);
  await counting();
}

console.log('Four processes find each other on this host. The oldest leads, and the leader counts.\n');
for (const name of ['node1', 'node2', 'node3', 'node4']) await join(name);
await counting();
await loseLeader('kill');
await loseLeader('kill');
await loseLeader('leave');

const counts = cluster.events.filter(ofType('count'));
const distinct = (key) => new Set(counts.map((count) => count[key])).size;
if (distinct('value') < counts.length) await cluster.fail('a value was counted twice');
console.log(`\n${distinct('name')} leaders counted ${counts.length} values, and none was repeated.`);
console.log('There is more to try in examples/README.md.');
await cluster.exit(0);
