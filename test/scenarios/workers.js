// Four node:cluster workers each open a channel, greet the others, and print who they heard from.
import cluster from 'node:cluster';
import { Channel } from 'coterie';

const WORKERS = 4;

if (cluster.isPrimary) {
  for (let count = 0; count < WORKERS; count++) cluster.fork();
} else {
  const channel = new Channel({ name: `${cluster.worker.id}` });
  const heard = [];
  channel.on('message', async ({ from }) => {
    if (heard.push(from.name) < WORKERS) return;
    console.log(`${channel.self.name} heard ${heard.sort().join('')}`);
    await channel.close();
    cluster.worker.disconnect();
  });
  await channel.connect(process.env.COTERIE_CLUSTER);
  await channel.until(() => channel.view.members.length === WORKERS, {}, 'the other workers');
  await channel.send('hello');
}
