// A member that junk is thrown at. It counts all the while, and answers each message of its parent with a report.
import { setTimeout as sleep } from 'node:timers/promises';
import { Channel, Counter } from 'coterie';

const lines = [];
const keep = (_, message) => lines.push(message);
const logger = { debug() {}, info: keep, warn: keep, error: (fields, message) => keep(console.error(fields), message) };
// A leak shows only in the heap of the thread that measures it.
const channel = new Channel({ ...JSON.parse(process.argv[2]), logger, thread: false });
const counter = new Counter(channel, 'jobs', { volatile: !channel.durable });
let [increments, lapses] = [0, 0];

channel.on('close', () => process.exit(1));
channel.on('lease', ({ signal }) => signal.addEventListener('abort', () => lapses++));
process.on('disconnect', () => process.exit());
process.on('message', () => {
  globalThis.gc();
  const { heapUsed, external, rss } = process.memoryUsage();
  const { view, primary, counters } = channel.status();
  const size = view.members.length;
  const memory = { liveBytes: heapUsed + external, rss };
  process.send({ id: channel.self.id, view: view.id, size, primary, counters, increments, lapses, lines, ...memory });
});

await channel.connect('junk');
for (; ; increments++) {
  await counter.increment({ timeoutMs: Infinity });
  await sleep(100);
}
