// Forwards orders from the broker to the back end. Start two: one works, and the other takes over when it goes.
import { Channel, MessageProcessor } from 'coterie';
import { RabbitStore } from 'coterie/rabbitmq';

const { AMQP_URL = 'amqp://127.0.0.1', PORT = 8080, COTERIE_CLUSTER = 'orders' } = process.env;
const channel = new Channel({ name: process.argv[2], roles: ['worker'] });
const store = new RabbitStore({ url: AMQP_URL, queue: 'orders' });

new MessageProcessor(channel, 'forwarder', {
  store,
  role: 'worker',
  maxAttempts: Infinity,
  timeoutMs: 10_000,
  async handler(order, { id, signal }) {
    const response = await fetch(`http://127.0.0.1:${PORT}/orders`, {
      method: 'POST',
      headers: { 'content-type': 'application/json', 'idempotency-key': id },
      body: JSON.stringify(order),
      signal,
    });
    await response.body?.cancel();
    if (!response.ok) throw new Error(`The back end answered ${response.status}`);
    console.log(`forwarded order ${order.number}`);
  },
});

for (const name of ['SIGINT', 'SIGTERM']) process.once(name, () => channel.close().then(() => store.close()));
await channel.connect(COTERIE_CLUSTER);
