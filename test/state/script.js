// A user's script: script.js increment | provide | write | read [stay]. It prints its result as JSON.
import { Channel, Counter } from 'coterie';
import { services } from './services.js';

const [action, stay] = process.argv.slice(2);
const channel = new Channel();
try {
  await channel.connect(process.env.COTERIE_CLUSTER);
  const increment = () => new Counter(channel, 'invoice').increment({ timeoutMs: 600_000 });
  await channel.ready();
  console.log(JSON.stringify((await (action === 'increment' ? increment() : services(channel)[action]())) ?? 'done'));
} catch ({ code, message }) {
  console.log(JSON.stringify({ code, message }));
}
if (!stay) await channel.close();
