// The HTTP back end that orders go to. Stop it and start it again: none is lost.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

const seen = new Set();
const server = createServer(async (request, response) => {
  const order = await json(request).catch(() => undefined);
  const key = request.headers['idempotency-key'];
  if (!key || !Number.isInteger(order?.number)) return response.writeHead(400).end();
  // Delivery is at least once, and the key tells a repeat. A real back end keeps it in its database.
  console.log(`order ${order.number}${seen.has(key) ? ' again' : ''}`);
  seen.add(key);
  response.writeHead(204).end();
});
server.listen(Number(process.env.PORT ?? 8080), '127.0.0.1', () => console.log('listening'));
