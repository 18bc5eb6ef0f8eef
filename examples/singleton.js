// A service that runs on one node, and a query for it on every node.
// Start several, and press Ctrl+C on the one that runs it.
import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import { Channel, Singleton } from 'coterie';

const command = new Command('node examples/singleton.js')
  .argument('[name]', 'the name of this node')
  .option('--prefer <names...>', 'nodes to try first, best first')
  .option('--random', 'draw the node at random')
  .option('--quorum <count>', 'run nowhere with fewer providers than this', Number)
  .option('--every-ms <ms>', 'time between queries', Number, 5000)
  .parse();
const { everyMs, ...policy } = command.opts();
if (!(everyMs > 0)) command.error('--every-ms takes a number of milliseconds');

const channel = new Channel({ name: command.args[0] });
const service = new Singleton(channel, 'example', {
  start: ({ token }) => console.log(`started here, with the token ${token}`),
  stop: () => console.log('stopped here'),
  value: () => channel.self.name,
  policy,
});
service.on('provider', (member) => member && console.log(`${member.name} is elected`));
service.on('quorum', (reached) => console.log(reached ? 'the quorum is reached' : 'the quorum is lost'));
await channel.connect(process.env.COTERIE_CLUSTER ?? 'singleton');

const stopping = new AbortController();
const { signal } = stopping;
for (const name of ['SIGINT', 'SIGTERM']) process.once(name, () => stopping.abort());

while (!signal.aborted) {
  try {
    console.log(`query: it runs on ${await service.getValue({ signal })}`);
  } catch (error) {
    if (!signal.aborted) console.log(`query: ${error.message}`);
  }
  await sleep(everyMs, undefined, { signal }).catch(() => {});
}
await channel.close();
