// One process of the demo. While it leads, it counts.
import { rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Channel, Counter, LeaderElection } from 'coterie';

const COUNT_EVERY_MS = 400;

// The link to the demo closes however that ends, even by kill -9.
function orphaned() {
  rmSync(process.argv[3], { recursive: true, force: true, maxRetries: 5 });
  process.exit();
}
process.on('disconnect', orphaned);
if (!process.connected) orphaned();

/** All processes of a host share this clock. */
const report = (event) => process.send({ ...event, atMs: Number(process.hrtime.bigint()) / 1e6 }, () => {});

const channel = new Channel({ name: process.argv[2], bind: 'loopback' });
const counter = new Counter(channel, 'jobs', { volatile: !channel.durable });
const election = new LeaderElection(channel);

channel.on('view', (view) => report({ type: 'view', text: `${view}`, size: view.members.length }));
election.on('elected', async ({ token, signal }) => {
  report({ type: 'elected', token });
  try {
    for (;;) {
      report({ type: 'count', value: await counter.increment({ signal }) });
      await sleep(COUNT_EVERY_MS, undefined, { signal });
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  }
});
process.once('message', () => channel.close().then(() => process.exit()));
await channel.connect(`demo-${process.ppid}`);
