import { describe, expect, test } from 'vitest';
import type { ConsumeOptions, Delivery, MessageStore } from '../../src/services/processor/store.ts';

/** One new, empty queue. Whoever makes it closes the stores that were opened on it when the test ends. */
export interface Queue {
  /** Another store on this queue, as another process would have. With `.dead`, one on its dead letters. */
  open(suffix?: '.dead'): MessageStore | Promise<MessageStore>;
  /** How many consumers the queue has, as its keeper sees it. */
  consumers(): number | Promise<number>;
  /** Lets some time pass, for what must not happen. */
  idle(): Promise<unknown>;
}

/** A `for await` loop that a test steps through. */
export function consumer(store: MessageStore, options?: ConsumeOptions) {
  const loop = store.consume(options)[Symbol.asyncIterator]();
  return { next: async (): Promise<Delivery> => (await loop.next()).value, leave: async () => loop.return?.() };
}

/** Acknowledges `count` messages, and returns their payloads. */
export async function drain(store: MessageStore, count: number, options?: ConsumeOptions) {
  const payloads: unknown[] = [];
  for await (const delivery of store.consume(options)) {
    payloads.push(delivery.read());
    await delivery.acknowledge();
    if (payloads.length === count) break;
  }
  return payloads;
}

/** What every `MessageStore` must do. */
export function storeSuite(name: string, createQueue: () => Queue | Promise<Queue>) {
  async function filled(...payloads: unknown[]) {
    const queue = await createQueue();
    const store = await queue.open();
    const ids = await Promise.all(payloads.map((payload) => store.put(payload)));
    return { queue, store, ids };
  }

  describe(`${name} as a MessageStore`, () => {
    test('keeps messages in the order of the calls, beyond the store that put them', async () => {
      const numbers = Array.from({ length: 100 }, (_, index) => index);
      const { queue, store, ids } = await filled(...numbers);
      await store.close();
      expect(new Set(ids).size).toBe(100);
      expect(await drain(await queue.open(), 100)).toEqual(numbers);
    });

    test('carries every kind of payload', async () => {
      const payloads = [
        null,
        '',
        0,
        { at: new Date(5), tags: new Set(['é']) },
        new Map([[1, 2n]]),
        new Map([['a', -0]]),
        Buffer.from([0]),
      ];
      const { store } = await filled(...payloads);
      expect(await drain(store, payloads.length)).toEqual(payloads);
    });

    test('shares no payload with the sender or between reads', async () => {
      const { store } = await filled();
      const order = { items: [1] };
      const stored = store.put(order);
      order.items.push(2);
      await stored;
      const delivery = await consumer(store).next();
      (delivery.read() as typeof order).items.push(3);
      expect(delivery.read()).toEqual({ items: [1] });
    });

    test("wakes a waiting consumer, and keeps the sender's id", async () => {
      const { queue, store } = await filled();
      const waiting = consumer(await queue.open()).next();
      await expect.poll(() => queue.consumers()).toBe(1);
      expect(await store.put('a', { id: 'order-1' })).toBe('order-1');
      expect((await waiting).id).toBe('order-1');
    });

    test('refuses a bad id, a cycle and a fired signal, and stores none of them', async () => {
      const { store } = await filled();
      const cycle: unknown[] = [];
      cycle.push(cycle);
      for (const put of [
        () => store.put(1, { id: '' }),
        () => store.put(1, { id: 'é'.repeat(128) }),
        () => store.put(cycle),
      ]) {
        await expect(put()).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
      }
      await expect(store.put(1, { signal: AbortSignal.abort() })).rejects.toMatchObject({ code: 'ABORTED' });
      await store.put('good');
      expect(await drain(store, 1)).toEqual(['good']);
    });

    test('returns an unsettled message to its place, with its id, when the loop goes on or ends', async () => {
      const { store, ids } = await filled('a', 'b');
      const loop = consumer(store);
      const first = await loop.next();
      const again = await loop.next();
      expect([first.id, again.id]).toEqual([ids[0], ids[0]]);
      await loop.leave();
      for (const delivery of [first, again]) {
        expect(delivery.signal.aborted).toBe(true);
        await expect(delivery.acknowledge()).rejects.toMatchObject({ code: 'STORE' });
      }
      expect(await drain(store, 2)).toEqual(['a', 'b']);
    });

    test('settles a message once', async () => {
      const { store } = await filled('a', 'b');
      const loop = consumer(store);
      const delivery = await loop.next();
      await delivery.acknowledge();
      await expect(delivery.acknowledge()).rejects.toMatchObject({ code: 'STORE' });
      await expect(delivery.deadLetter('late')).rejects.toMatchObject({ code: 'STORE' });
      await loop.leave();
      expect(delivery.signal.aborted).toBe(false);
      expect(await drain(store, 1)).toEqual(['b']);
    });

    test('gives each consumer one message of its own, and counts each loop as one consumer', async () => {
      const { queue, store } = await filled('a', 'b', 'c');
      const loops = [consumer(store), consumer(store), consumer(await queue.open())];
      const payloads = [];
      for (const loop of loops) payloads.push((await loop.next()).read());
      expect(payloads).toEqual(['a', 'b', 'c']);
      expect(await queue.consumers()).toBe(3);
      for (const loop of loops) await loop.leave();
      expect(await queue.consumers()).toBe(0);
      expect(await drain(store, 3)).toEqual(['a', 'b', 'c']);
    });

    test.each([
      [true, true],
      [false, true],
      [true, false],
    ])('keeps order when a consumer (exclusive: %s) hands over to another (exclusive: %s)', async (before, after) => {
      const { queue, store } = await filled('a', 'b');
      await consumer(store, { exclusive: before }).next();
      const successor = drain(await queue.open(), 2, { exclusive: after });
      await queue.idle();
      expect(await queue.consumers()).toBe(1);
      await store.close();
      expect(await successor).toEqual(['a', 'b']);
    });

    test('ends a loop on its signal, and lets the message in hand be settled first', async () => {
      const { queue, store } = await filled('a', 'b');
      const stop = new AbortController();
      const loop = consumer(store, { signal: stop.signal, exclusive: true });
      const excluded = consumer(store, { signal: stop.signal });
      const delivery = await loop.next();
      const waiting = excluded.next();
      stop.abort();
      expect(await waiting).toBeUndefined();
      await delivery.acknowledge();
      expect(await loop.next()).toBeUndefined();
      expect(await queue.consumers()).toBe(0);
      expect(await drain(store, 1, { signal: stop.signal })).toEqual([]);
      expect(await drain(store, 1)).toEqual(['b']);
    });

    test('discards one message, and keeps the others in order', async () => {
      const { queue, store, ids } = await filled('a', 'b', 'c');
      expect(await store.discard(ids[1])).toBe(true);
      expect(await store.discard(ids[1])).toBe(false);
      expect(await queue.consumers()).toBe(0);
      expect(await drain(store, 2)).toEqual(['a', 'c']);
    });

    test('moves a dead letter, with its id', async () => {
      const { queue, store, ids } = await filled('a', 'b');
      const loop = consumer(store);
      await (await loop.next()).deadLetter('no such customer '.repeat(10_000));
      await loop.leave();
      expect(await drain(store, 1)).toEqual(['b']);
      const letter = await consumer(await queue.open('.dead')).next();
      expect([letter.id, letter.read()]).toEqual([ids[0], 'a']);
    });

    test('carries headers and a content type, also into a dead letter and back', async () => {
      const { queue, store } = await filled();
      const headers = { tenant: 'é', priority: 2 ** 40, ratio: 0.5, urgent: true };
      const contentType = 'application/json; charset=iso-8859-1';
      await store.put(Buffer.from('["é",9007199254740993]', 'latin1'), { id: 'a', headers, contentType });
      const inspect = async (from, settle) => {
        const loop = consumer(from);
        const delivery = await loop.next();
        const seen = [delivery.id, delivery.read(), delivery.contentType, delivery.headers];
        await settle(delivery);
        await loop.leave();
        return seen;
      };
      const message = ['a', ['é', 9007199254740993n], contentType];
      expect(await inspect(store, (delivery) => delivery.deadLetter('no'))).toEqual([...message, headers]);
      const letter = await inspect(await queue.open('.dead'), () => {});
      expect(letter).toEqual([...message, { ...headers, 'x-coterie-reason': 'no' }]);
      expect(await store.redrive()).toBe(1);
      expect(await inspect(store, () => {})).toEqual([...message, headers]);
    });

    test('refuses headers that would not arrive as they are, and a content type for what is not bytes', async () => {
      const { store } = await filled();
      const headers = [{ CC: 'other' }, { at: new Date() }, { n: 2 ** 60 }, { '': 1 }, new Map([['a', 1]])];
      for (const options of [...headers.map((headers) => ({ headers })), { contentType: 'text/plain' }]) {
        await expect(store.put('a', options)).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
      }
      await expect(store.put('a', { headers: { a: 'a'.repeat(20_000) } })).rejects.toMatchObject({ code: 'TOO_LARGE' });
      expect(await store.status()).toMatchObject({ depth: 0 });
    });

    test('says whether a message was handed out before', async () => {
      const { queue, store } = await filled('a');
      expect((await consumer(store).next()).redeliveries).toBe(0);
      await store.close();
      const loop = consumer(await queue.open());
      expect((await loop.next()).redeliveries).toBe(1);
      expect((await loop.next()).redeliveries).toBeGreaterThanOrEqual(1);
    });

    test('counts what waits, and sends one dead letter or all of them round again', async () => {
      const { store, ids } = await filled('a', 'b', 'c', 'd', 'e');
      const loop = consumer(store);
      for (const reason of 'abc') await (await loop.next()).deadLetter(reason);
      await loop.next();
      const status = () => store.status({ deadLetters: true });
      await expect.poll(status).toEqual({ connection: 'connected', depth: 1, deadLetters: 3 });
      await loop.leave();
      expect(await store.redrive({ id: ids[1] })).toBe(1);
      await expect.poll(status).toMatchObject({ depth: 3, deadLetters: 2 });
      expect([await store.redrive(), await store.redrive()]).toEqual([2, 0]);
      expect(await drain(store, 5)).toEqual([...'debac']);
    });

    test('keeps an acknowledgement that close() follows at once', async () => {
      const { queue, store } = await filled('a');
      const loop = consumer(store);
      await (await loop.next()).acknowledge();
      await Promise.all([loop.next(), store.close()]);
      const successor = await queue.open();
      await successor.put('b');
      expect(await drain(successor, 1, { exclusive: true })).toEqual(['b']);
    });

    test('on close() ends its consumers, gives back what they hold, and refuses more', async () => {
      const { queue, store } = await filled('a');
      const held = await consumer(store).next();
      const waiting = consumer(store).next();
      await expect.poll(() => queue.consumers()).toBe(2);
      await Promise.all([store.close(), store[Symbol.asyncDispose]()]);
      expect(await waiting).toBeUndefined();
      expect(held.signal.aborted).toBe(true);
      expect(await queue.consumers()).toBe(0);
      for (const use of [
        () => store.put('b'),
        () => store.discard('a'),
        () => store.redrive(),
        () => store.status(),
        () => drain(store, 1),
      ]) {
        await expect(use()).rejects.toMatchObject({ code: 'CLOSED' });
      }
      expect(await drain(await queue.open(), 1)).toEqual(['a']);
    });
  });
}
