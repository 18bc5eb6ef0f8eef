import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { RabbitStore } from '../../src/rabbitmq/index.ts';
import { consumer, drain, storeSuite } from '../support/store-suite.ts';
import { RabbitServer } from './support/rabbitmq.ts';
import { startRelay } from './support/relay.ts';

let server: RabbitServer;
beforeAll(async () => {
  server = await RabbitServer.create();
});
afterAll(() => server?.close());

const logger = { debug() {}, info() {}, warn() {}, error() {} };

function open(queue: string, url = server.url()) {
  const store = new RabbitStore({ url, queue, logger });
  onTestFinished(() => store.close());
  return store;
}

async function relayed() {
  const relay = await startRelay(server.port);
  onTestFinished(relay.close);
  return { relay, url: server.url(relay.port) };
}

storeSuite('RabbitStore', () => {
  const queue = randomUUID();
  return {
    open: (suffix = '') => open(queue + suffix),
    consumers: async () => (await server.inspect(queue)).consumerCount,
    idle: () => sleep(200),
  };
});

test('messages, puts and consumers outlive a crash of the broker', async () => {
  const store = open('restart');
  const id = await store.put('before');
  const loop = consumer(store, { exclusive: true });
  const held = await loop.next();

  await server.stop({ crash: true });
  await expect.poll(() => held.signal.aborted).toBe(true);
  await expect(held.acknowledge()).rejects.toMatchObject({ code: 'STORE' });
  await expect(store.put('given up', { timeoutMs: 20 })).rejects.toMatchObject({ code: 'TIMEOUT' });
  const puts = ['during 1', 'during 2'].map((payload) => store.put(payload, { timeoutMs: Infinity }));
  const next = loop.next();
  await server.start();

  await Promise.all(puts);
  expect((await next).id).toBe(id);
  await loop.leave();
  expect(await drain(store, 3)).toEqual(['before', 'during 1', 'during 2']);
});

test('puts that a broken link swallowed are sent again, in order', async () => {
  const { relay, url } = await relayed();
  const store = open('swallowed', url);
  await store.put(0);
  relay.cut();
  const puts = [1, 2, 3].map((payload) => store.put(payload));
  relay.heal();
  relay.reset();
  await Promise.all([...puts, store.put(4)]);
  expect(await drain(store, 5)).toEqual([0, 1, 2, 3, 4]);
});

test('the successor of a consumer that falls silent starts with the message that it held', async () => {
  const { relay, url } = await relayed();
  const store = open('silent');
  await Promise.all([store.put('a'), store.put('b')]);
  const held = await consumer(open('silent', `${url}?heartbeat=1`), { exclusive: true }).next();
  relay.cut();
  expect(await drain(store, 2, { exclusive: true })).toEqual(['a', 'b']);
  await expect.poll(() => held.signal.aborted).toBe(true);
});

test('close() returns though the broker is silent, and says what was not confirmed', async () => {
  const { relay, url } = await relayed();
  const store = open('unconfirmed', url);
  await store.put('a');
  await consumer(store).next();
  relay.cut();
  const put = store.put('b').catch((error) => error);
  await store.close();
  expect(await put).toMatchObject({ code: 'CLOSED' });
});

test('a deleted queue is declared again, by a put and by a consumer', async () => {
  const store = open('deleted');
  await store.put('gone');
  await server.admin((channel) => channel.deleteQueue('deleted'));
  await store.put('kept');
  expect(await drain(store, 1)).toEqual(['kept']);

  const waiting = drain(store, 1);
  await expect.poll(() => server.inspect('deleted')).toMatchObject({ consumerCount: 1 });
  await server.admin((channel) => channel.deleteQueue('deleted'));
  await store.put('later');
  expect(await waiting).toEqual(['later']);
});

test("another program's queue and messages can be used, and a damaged one can be moved aside", async () => {
  await server.admin(async (channel) => {
    await channel.assertQueue('foreign', { durable: true });
    const json = { contentType: 'application/json; charset=utf-8' };
    channel.sendToQueue('foreign', Buffer.from('{"id":'), { ...json, expiration: 600_000, headers: { trace: 't' } });
    channel.sendToQueue('foreign', Buffer.from('{"id":1}'), json);
    channel.sendToQueue('foreign', Buffer.from('raw'));
    await channel.waitForConfirms();
  });
  const store = open('foreign');
  const loop = consumer(store);
  const { id } = await loop.next();
  const damaged = await loop.next();
  expect(damaged.id).toBe(id);
  expect(() => damaged.read()).toThrow(/cannot be decoded/);
  await damaged.deadLetter('not JSON');
  await loop.leave();
  expect(await drain(store, 2)).toEqual([{ id: 1 }, Buffer.from('raw')]);
  expect(await server.admin((channel) => channel.get('foreign.dead'))).toMatchObject({
    content: Buffer.from('{"id":'),
    properties: { messageId: id, expiration: undefined, headers: { trace: 't', 'x-coterie-reason': 'not JSON' } },
  });
});

test('the program that made a queue can declare it again after the store has', async () => {
  await open('declared').put('a');
  const declared = await server.admin((channel) => channel.assertQueue('declared', { durable: true }));
  expect(declared.messageCount).toBe(1);
});

test('a wrong password, virtual host or kind of queue is an error, not a wait', async () => {
  await server.admin(async (channel) => {
    await channel.assertQueue('fleeting', { durable: false });
    await channel.assertQueue('quorum', { durable: true, arguments: { 'x-queue-type': 'quorum' } });
  });
  const cases = [
    [open('any', server.url().replace(':guest', ':wrong')), /ACCESS.REFUSED/],
    [open('any', `${server.url()}/nowhere`), /virtual host/],
    [open('fleeting'), /durable/],
    [open('quorum'), /x-queue-type/],
  ] as const;
  for (const [store, cause] of cases) {
    const refusal = { code: 'STORE', message: expect.stringMatching(cause) };
    await expect(store.put('a')).rejects.toMatchObject(refusal);
    await expect(drain(store, 1)).rejects.toMatchObject(refusal);
  }
});

test('a message that is too large is refused, and so is a backlog', async () => {
  const { relay, url } = await relayed();
  relay.cut();
  const store = open('bounded', url);
  await expect(store.put(Buffer.alloc(2 ** 24))).rejects.toMatchObject({ code: 'TOO_LARGE' });
  const giveUp = new AbortController();
  setMaxListeners(20, giveUp.signal);
  const large = Buffer.alloc(15 * 2 ** 20);
  const puts = Array.from({ length: 18 }, () => store.put(large, { signal: giveUp.signal }).catch(({ code }) => code));
  giveUp.abort();
  expect(await Promise.all(puts)).toEqual([...Array(17).fill('ABORTED'), 'QUEUE_FULL']);
});
