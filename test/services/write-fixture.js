// Has one voter store what the services keep, for later releases to open: node test/services/write-fixture.js FOLDER
import { mkdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Channel, ClusterStore, MessageProcessor, setSingletonPolicy } from 'coterie';

const dataDir = process.argv[2];
// This throws if the folder exists, so that an earlier release's is not written to.
mkdirSync(dataDir);
const channel = new Channel({ name: 'a', voters: ['a'], dataDir });
await channel.connect('fixture');
await setSingletonPolicy(channel, 'mailer', { prefer: ['b', 'a'], quorum: 2 });

const store = new ClusterStore(channel, 'orders');
const handler = () => Promise.reject(new Error('no such customer'));
const processor = new MessageProcessor(channel, 'forwarder', { store, handler, maxAttempts: 1, deadLetter: true });
await store.put('dead', { id: 'm1' });
while ((await channel.registry.list('')).every(({ key }) => !key.includes('orders.dead'))) await sleep(10);
await processor.setRetry({ maxAttempts: 2, retryDelayMs: 7, deadLetter: false });
await store.put({ lines: new Map([['é', 2n ** 60n]]), at: new Date(1e12) }, { id: 'm2' });
await store.put(Buffer.from([0, 255]), { id: 'm3' });
while ((await processor.status()).failed.length === 0) await sleep(10);
await processor.setTasks(3);
await channel.close();
