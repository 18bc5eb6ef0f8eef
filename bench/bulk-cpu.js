// The CPU time that a message to one member costs both ends together, on loopback with the packet size of Ethernet.
import { Channel } from 'coterie';

const MESSAGES = 100_000;
const payload = Buffer.alloc(1000);
const options = { bind: 'loopback', maxDatagramBytes: 1472, thread: false, failureTimeoutMs: 60_000 };
const [sender, reader] = [new Channel(options), new Channel(options)];
for (const channel of [sender, reader]) await channel.connect(`bulk-cpu-${process.pid}`);

async function microsecondsEach() {
  let left = MESSAGES;
  const before = process.cpuUsage();
  const arrived = new Promise((resolve) => reader.on('message', () => --left === 0 && resolve()));
  for (let sent = 0; sent < MESSAGES; sent++) await sender.send(payload, { to: reader.self });
  await arrived;
  reader.removeAllListeners('message');
  const { user, system } = process.cpuUsage(before);
  return (user + system) / MESSAGES;
}

while (sender.view.members.length < 2) await new Promise((resolve) => sender.once('view', resolve));
await microsecondsEach();
console.log(`${(await microsecondsEach()).toFixed(1)} µs of CPU for each message of ${payload.length} bytes`);
await Promise.all([sender.close(), reader.close()]);
