// Start this in several terminals, and type. Ctrl+D or Ctrl+C leaves.
import { createInterface } from 'node:readline';
import { Channel } from 'coterie';

// Others' text must not steer this terminal.
const show = (line) => console.log(line.replace(/\p{Cc}/gu, ' '));

const channel = new Channel({ name: process.argv[2] });
channel.on('view', ({ joined, left }) => {
  for (const { name } of joined) show(`* ${name} is here`);
  for (const { name } of left) show(`* ${name} has gone`);
});
channel.on('message', ({ from, payload }) => show(`${from.name}: ${payload}`));
await channel.connect(process.env.COTERIE_CLUSTER ?? 'chat');

// With total order, everyone sees the lines in one order.
for await (const line of createInterface(process.stdin, process.stdout)) await channel.send(line, { order: 'total' });
await channel.close();
