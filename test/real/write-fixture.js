// Has three real voters write the data folders that later releases must open: node test/real/write-fixture.js FOLDER
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { Channel, Counter, ReplicatedMap } from 'coterie';

const folder = process.argv[2];
// This throws if the folder exists, so that an earlier release's is not written to.
mkdirSync(folder);

const voters = ['a', 'b', 'c'];
const [a, b, c] = voters.map((name) => new Channel({ name, voters, dataDir: join(folder, name) }));
for (const channel of [a, b, c]) await channel.connect('fixture');
await a.until(() => a.status().voters?.every(({ voting }) => voting), { timeoutMs: 30_000 }, 'the voters');

const jobs = new Counter(a, 'jobs');
const map = new ReplicatedMap(b, 'settings');
await jobs.set(39);
await jobs.increment();
await new Counter(c, 'debt').add(-7);
await map.set('bytes', Buffer.from([1, 2, 3]));
await map.set('greeting', 'hello');
await map.set('gone', 1);

// c misses the rest, so that it has to catch up from another's disk.
await c.close();
await map.set('db/pool', { size: 8, hosts: new Set(['one', 'two']), since: new Date(1e12), limit: 2n ** 60n });
await map.set('greeting', 'žluťoučký 🐎');
await map.delete('gone');
await jobs.add(2);
await a.registry.put('owned', 1, { owned: true });
await a.close();
await b.close();
