import { randomUUID } from 'node:crypto';
import { once, setMaxListeners } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { RabbitStore } from '../../src/rabbitmq/index.ts';
import { consumer, drain, storeSuite } from '../support/store-suite.ts';
import { freePort } from './support/daemon.ts';
import { RabbitServer } from './support/rabbitmq.ts';
import { startRelay } from './support/relay.ts';

let server: RabbitServer;
beforeAll(async () => {
  server = await RabbitServer.create();
});
afterAll(() => server?.close());

const logger = { debug() {}, info() {}, warn() {}, error() {} };

function open(queue: string, url = server.url(), options = {}) {
  const store = new RabbitStore({ url, queue, logger, ...options });
  onTestFinished(() => store.close());
  return store;
}

async function relayed() {
  const relay = await startRelay(server.port);
  onTestFinished(relay.close);
  return { relay, url: server.url(relay.port) };
}

for (const queueType of ['quorum', 'classic']) {
  storeSuite(`RabbitStore on a ${queueType} queue`, () => {
    const queue = randomUUID();
    return {
      open: (suffix = '') => open(queue + suffix, server.url(), { queueType }),
      consumers: async () => (await server.inspect(queue)).consumerCount,
      idle: () => sleep(200),
    };
  });
}

const declare = (queue: string, settings = {}) =>
  server.admin((channel) => channel.assertQueue(queue, { durable: true, arguments: settings }));

/** As another program would. */
const publish = (queue: string, messages: { content: Buffer; properties?: object }[]) =>
  server.admin((channel) => {
    for (const { content, properties } of messages) channel.sendToQueue(queue, content, properties);
    return channel.waitForConfirms();
  });

test('a queue that 0.1.0 filled drains, and its dead letters go round again', async () => {
  const fixture = JSON.parse(readFileSync(new URL('fixtures/rabbitmq-format-1.json', import.meta.url), 'utf8'));
  for (const [queue, messages] of Object.entries({ old: fixture.queue, 'old.dead': fixture.dead })) {
    await declare(queue, { 'x-queue-type': 'classic' });
    await publish(
      queue,
      messages.map(({ content, properties }) => ({ content: Buffer.from(content, 'hex'), properties })),
    );
  }
  const store = open('old');
  await store.put({ written: 'now' });
  expect(await store.redrive()).toBe(1);
  const lines = [
    { sku: 'é', count: 64 },
    { sku: 'b', count: 127 },
  ];
  expect(await drain(store, 12, { exclusive: true })).toStrictEqual([
    { number: 1, lines, note: undefined, at: new Date(1700000000123) },
    new Map([['a', 1]]),
    new Map(),
    new Map([[1, { deep: new Set(['x']) }]]),
    [5n, 2n ** 63n, -(2n ** 80n), 2 ** 40, 0.1, Number.NaN],
    'text',
    null,
    undefined,
    Buffer.from([0, 255]),
    [new Uint8Array([1]), new Float64Array([0.5]), /a/gi, new RangeError('far', { cause: undefined })],
    { written: 'now' },
    new Map([['dead', 1]]),
  ]);
});

test.each([
  { 'x-dead-letter-exchange': 'elsewhere', 'x-max-length': 10 },
  { 'x-single-active-consumer': true },
  { 'x-queue-type': 'quorum' },
  { 'x-queue-type': 'quorum', 'x-single-active-consumer': true },
])('a queue that exists with %o is used as it is, and keeps its order', async (settings) => {
  const queue = randomUUID();
  await declare(queue, settings);
  const store = open(queue);
  for (const payload of 'abc') await store.put(payload);
  const loop = consumer(store, { exclusive: true });
  expect([(await loop.next()).read(), (await loop.next()).read()]).toEqual(['a', 'a']);
  const successor = drain(open(queue), 3, { exclusive: true });
  await store.close();
  expect(await successor).toEqual([...'abc']);
  await declare(queue, settings);
});

test('a new queue is a quorum queue, which keeps a message however often it comes back', async () => {
  const store = open('new');
  await Promise.all([store.put('a'), store.put('b')]);
  const loop = consumer(store, { exclusive: true });
  for (let count = 0; count < 23; count++) expect((await loop.next()).redeliveries).toBe(count);
  await loop.leave();
  expect(await drain(store, 2)).toEqual(['a', 'b']);
});

test("a queue with RabbitMQ 4's default delivery limit drops no message, however often it comes back", async () => {
  await declare('limited', { 'x-queue-type': 'quorum', 'x-delivery-limit': 20 });
  const store = open('limited');
  const id = await store.put('a', { headers: { from: 'test' } });
  const loop = consumer(store, { exclusive: true });
  for (let count = 0; count < 23; count++) expect(await loop.next()).toMatchObject({ id, headers: { from: 'test' } });
  await loop.leave();
  for (let count = 0; count < 23; count++) expect(await store.discard('absent')).toBe(false);
  await store.put('b');
  expect(await drain(store, 2)).toEqual(['a', 'b']);
});

test('a message that the queue rejects is sent again for a while, and then refused', async () => {
  await declare('full', { 'x-max-length': 1, 'x-overflow': 'reject-publish' });
  const store = open('full');
  await store.put('a');
  const puts = [store.put('b'), store.put('c').catch((error) => error)];
  await sleep(200);
  await server.admin((channel) => channel.get('full', { noAck: true }));
  await puts[0];
  expect(await puts[1]).toMatchObject({ code: 'STORE', message: expect.stringMatching('may be full') });
  expect(await drain(store, 1)).toEqual(['b']);
});

test('a consumer that is stopped as it starts leaves no connection behind', async () => {
  const accepted = [];
  const listener = createServer((socket) => accepted.push(socket.destroy())).listen(0, '127.0.0.1');
  onTestFinished(() => void listener.close());
  await once(listener, 'listening');
  const stop = new AbortController();
  const loop = consumer(open('any', server.url(listener.address().port)), { signal: stop.signal }).next();
  stop.abort();
  await loop;
  await sleep(200);
  expect(accepted).toHaveLength(0);
});

test('a user who may only read and write the queue can use it', async () => {
  await declare('narrow', { 'x-queue-type': 'quorum' });
  await server.evaluate(
    `rabbit_auth_backend_internal:add_user(<<"narrow">>, <<"word">>, <<"test">>),
     rabbit_auth_backend_internal:set_permissions(<<"narrow">>, <<"/">>, <<"^$">>, <<".*">>, <<"^narrow$">>, <<"test">>)`,
  );
  const store = open('narrow', server.url().replace('guest:guest', 'narrow:word'));
  for (const exclusive of [true, false]) {
    await store.put('a');
    expect(await drain(store, 1, { exclusive })).toEqual(['a']);
  }
});

test('equal messages with no id get different ids, and say that they have none', async () => {
  await declare('twins');
  await publish('twins', [{ content: Buffer.from('same') }, { content: Buffer.from('same') }]);
  const store = open('twins');
  const loops = [consumer(store), consumer(store)];
  const [first, second] = [await loops[0].next(), await loops[1].next()];
  expect(first.id).not.toBe(second.id);
  expect(first.fingerprint).toMatch(/^[0-9a-f]{64}$/);
  for (const loop of loops) await loop.leave();
  expect(await store.discard(first.fingerprint)).toBe(true);
  expect(await store.status()).toMatchObject({ depth: 1 });
});

test('the status shows a broker that is silent or gone, and a consumer that is kept out', async () => {
  const { relay, url } = await relayed();
  const store = open('certificates', url);
  await store.put('a');
  await consumer(open('certificates')).next();
  const waiting = consumer(store, { exclusive: true }).next();
  await expect.poll(() => store.status()).toMatchObject({ connection: 'waiting' });
  relay.cut();
  expect(await store.status({ timeoutMs: 100 })).toEqual({
    connection: 'disconnected',
    error: expect.stringMatching('Gave up'),
  });
  expect(await open('certificates', server.url(await freePort())).status()).toEqual({
    connection: 'disconnected',
    error: expect.stringMatching('ECONNREFUSED'),
  });
  await store.close();
  expect(await waiting).toBeUndefined();
});

test('the status shows a queue that is down in a broker that is up', async () => {
  const store = open('leaderless');
  await store.put('a');
  await consumer(store).next();
  await server.evaluate("ra:stop_server(quorum_queues, {'%2F_leaderless', node()})");
  expect(await store.status()).toMatchObject({ connection: 'disconnected' });
});

test('puts that time out while the broker blocks publishers count toward the limit, until it reads again', async () => {
  // The broker drops what it reads at last, which saves its disk.
  await declare('blocked', { 'x-max-length': 0 });
  const store = open('blocked');
  await store.put('before');
  await server.evaluate('vm_memory_monitor:set_vm_memory_high_watermark(0)');
  const unblock = () => server.evaluate('vm_memory_monitor:set_vm_memory_high_watermark(0.9)');
  onTestFinished(unblock);
  const put = (bytes) =>
    store.put(Buffer.alloc(bytes), { timeoutMs: 10 }).then(
      () => 'stored',
      ({ code }) => code,
    );
  await expect.poll(() => put(1).then(() => store.status())).toMatchObject({ connection: 'blocked' });
  const outcomes = [];
  for (let count = 0; count < 18; count++) outcomes.push(await put(15 * 2 ** 20));
  expect(outcomes).toEqual([...Array(17).fill('TIMEOUT'), 'QUEUE_FULL']);
  await unblock();
  await store.put('after');
  await store.put(Buffer.alloc(15 * 2 ** 20));
  expect(await store.status()).toMatchObject({ connection: 'connected' });
});

test('messages, puts and consumers outlive a crash of the broker', async () => {
  const store = open('restart');
  const id = await store.put('before');
  const loop = consumer(store, { exclusive: true });
  const held = await loop.next();

  // RabbitMQ 3.10 cannot restart a quorum queue whose records it had no time to save.
  await server.evaluate('lists:foreach(fun dets:sync/1, dets:all())');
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
  const { fingerprint } = await loop.next();
  const damaged = await loop.next();
  const { id } = damaged;
  expect(damaged.fingerprint).toBe(fingerprint);
  expect(() => damaged.read()).toThrow(/cannot be decoded/);
  await damaged.deadLetter('not JSON');
  await loop.leave();
  expect(await drain(store, 2)).toEqual([{ id: 1 }, Buffer.from('raw')]);
  expect(await server.admin((channel) => channel.get('foreign.dead'))).toMatchObject({
    content: Buffer.from('{"id":'),
    properties: { messageId: id, expiration: undefined, headers: { trace: 't', 'x-coterie-reason': 'not JSON' } },
  });
});

test("another program's headers arrive exactly, also in a dead letter that is sent round again", async () => {
  const long = (value) => ({ '!': 'long', value });
  const id = 2n ** 60n + 1n;
  const plain = { tenant: 'é', share: 0.5, none: null, at: { '!': 'timestamp', value: id } };
  await server.admin(async (channel) => {
    await channel.assertQueue('exact', { durable: true });
    for (const more of [0n, 1n]) {
      const headers = { ...plain, small: long(7), span: { ids: [true, long(id + more), long(-id)] } };
      channel.sendToQueue('exact', Buffer.alloc(300_000), { contentType: 'a/b', contentEncoding: 'c', headers });
    }
    await channel.waitForConfirms();
  });
  const store = open('exact');
  for (const round of ['first', 'again']) {
    const loop = consumer(store);
    for (const more of [0n, 1n]) {
      const delivery = await loop.next();
      expect(delivery.headers, round).toEqual({ ...plain, small: 7, span: { ids: [true, id + more, -id] } });
      await delivery.deadLetter('no');
    }
    await loop.leave();
    expect(await store.redrive()).toBe(2);
  }
});

test('a program that declares a classic queue can do so after a store that was told of it', async () => {
  await open('declared', server.url(), { queueType: 'classic' }).put('a');
  const declared = await server.admin((channel) => channel.assertQueue('declared', { durable: true }));
  expect(declared.messageCount).toBe(1);
});

test('a wrong password, virtual host or a reserved name is an error, not a wait', async () => {
  const cases = [
    [open('any', server.url().replace(':guest', ':wrong')), /ACCESS.REFUSED/],
    [open('any', `${server.url()}/nowhere`), /virtual host/],
    [open('amq.reserved'), /ACCESS.REFUSED/],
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
