// The application of every recipe in docs/deployment.md. All that differs between them is in the environment.
import { createServer } from 'node:http';
import { Channel, Counter, Singleton } from 'coterie';

const channel = new Channel();
channel.on('view', (view) => {
  console.log(`view ${view}, after a ${view.cause}`);
  if (!view.primary) console.log(`not primary: ${channel.status().why}`);
});

// Where the recipe keeps no state, this starts over once every member has stopped.
const batches = new Counter(channel, 'batches', { volatile: !channel.durable });
new Singleton(channel, 'mailer', {
  async start({ token, signal }) {
    const batch = await batches.increment({ signal });
    console.log(`mailer started on batch ${batch}, with the token ${token}`);
  },
  stop: () => console.log('mailer stopped'),
});

// For probes: /live and /ready. A member is ready once it has its copy of the registry, and could take over.
if (process.env.HEALTH_PORT) {
  createServer((request, response) => {
    const { live, ready, why } = channel.health();
    response.writeHead((request.url === '/live' ? live : ready) ? 200 : 503).end(why);
  }).listen(process.env.HEALTH_PORT);
}

// PM2 sends SIGINT; systemd and Kubernetes send SIGTERM. A member that leaves is not counted as missing.
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => channel.close());
channel.on('close', (error) => process.exit(error ? 1 : 0));

// `pm2 reload` waits for this before it stops an old worker. With a lease, this one has its copy of the registry.
channel.once('lease', () => process.send?.('ready'));
await channel.connect('orders');
