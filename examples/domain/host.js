// One host of a domain. Run `node examples/domain/host.js NAME FOLDER` as a, b and c, the candidates, and as any other.
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { Channel } from 'coterie';
import { DomainHost } from 'coterie/domain';

const [name, folder] = process.argv.slice(2);
if (!folder) {
  console.error('Usage: node examples/domain/host.js NAME FOLDER');
  process.exit(2);
}

const voters = ['a', 'b', 'c'];
const channel = new Channel({ name, voters, dataDir: join(folder, name) });
// Only the master listens, so on one machine the candidates can share a port.
const http = { port: Number(process.env.PORT ?? 9990) };
const host = new DomainHost(channel, {
  version: '1.0.0',
  ...(voters.includes(name) ? { candidate: true, http } : { cached: true }),
});

host.on('master', (master) => console.log(master ? `the master is ${master.name}, at ${host.masterUrl}` : 'no master'));
host.on('config', async ({ threads, page }) => {
  const { revision } = host;
  const shown = page ? await text(host.readContent(page.$content)) : '';
  console.log(`revision ${revision}: ${threads ?? 'no'} threads, and the page ${JSON.stringify(shown)}`);
});
host.on('close', (error) => {
  if (error) process.exitCode = 1;
  void channel.close();
});
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => channel.close());

await channel.connect(process.env.COTERIE_CLUSTER ?? 'fleet');
