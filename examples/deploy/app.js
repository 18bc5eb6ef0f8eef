// The application of every recipe in docs/deployment.md. All that differs between them is in the environment.
import { Channel, Singleton } from 'coterie';

const channel = new Channel();
channel.on('view', (view) => {
  console.log(`view ${view}, after a ${view.cause}`);
  if (!view.primary) console.log(`not primary: ${channel.status().why}`);
});

new Singleton(channel, 'mailer', {
  start: ({ token }) => console.log(`mailer started, with the token ${token}`),
  stop: () => console.log('mailer stopped'),
});

// PM2 sends SIGINT; systemd and Kubernetes send SIGTERM. A member that leaves is not counted as missing.
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => channel.close());
channel.on('close', (error) => process.exit(error ? 1 : 0));

// `pm2 reload` waits for this before it stops an old worker. With a lease, this one has its copy of the registry.
channel.once('lease', () => process.send?.('ready'));
await channel.connect('orders');
