// Takes orders and controls the processor, but forwards nothing itself.
// Type a number to place that many orders, or status, activate or deactivate.
import { createInterface } from 'node:readline';
import { Channel, MessageProcessor } from 'coterie';
import { RabbitStore } from 'coterie/rabbitmq';

const { AMQP_URL = 'amqp://127.0.0.1', COTERIE_CLUSTER = 'orders' } = process.env;
const channel = new Channel({ name: 'manager' });
const store = new RabbitStore({ url: AMQP_URL, queue: 'orders' });
const processor = new MessageProcessor(channel, 'forwarder');
await channel.connect(COTERIE_CLUSTER);

let number = 0;
async function obey(command) {
  if (/^\d+$/.test(command)) {
    for (let left = Number(command); left > 0; left--) await store.put({ number: ++number });
    return `placed up to order ${number}`;
  }
  if (command === 'activate') await processor.activate();
  else if (command === 'deactivate') await processor.deactivate();
  else if (command !== 'status') return 'Type a number of orders, status, activate or deactivate';
  const { active, workers, stores } = await processor.status();
  const outage = stores.find(({ connection }) => connection !== 'connected');
  if (outage) return `${outage.connection} on ${outage.member}: ${outage.error}`;
  return `${active ? 'active' : 'inactive'}: ${workers.map(({ name, tasks }) => `${name} runs ${tasks}`).join(', ')}`;
}

const input = createInterface(process.stdin);
for (const name of ['SIGINT', 'SIGTERM']) process.once(name, () => input.close());
for await (const line of input) console.log(await obey(line.trim().toLowerCase()).catch(({ message }) => message));
await channel.close();
await store.close();
