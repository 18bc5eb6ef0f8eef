import { expect, test } from 'vitest';
import { DatabaseLock } from '../src/postgres/index.ts';
import { RabbitStore } from '../src/rabbitmq/index.ts';

const refusal = (code: string, words: string) =>
  expect.objectContaining({ code, message: expect.stringContaining(words) });

test.each([
  { url: undefined },
  { url: 'mysql://127.0.0.1/shop' },
  { url: 'postgres://user:secret@127.0.0.1:port/shop' },
  { table: 'locks; DROP TABLE orders' },
  { table: 'x'.repeat(57) },
  { clusterName: ' ' },
  { name: 'a\0b' },
  { leaseMs: 5 },
  { cluster: 'shop' },
  { leaseMs: Number.NaN },
])('DatabaseLock refuses %o', (option) => {
  const create = () => new DatabaseLock({ url: 'postgres://127.0.0.1/shop', ...option });
  expect(create).toThrow(refusal('INVALID_OPTION', Object.keys(option)[0]));
  expect(create).not.toThrow(/secret/);
});

test.each([
  { url: undefined },
  { url: 'http://127.0.0.1' },
  { queue: '' },
  { prefetch: 10 },
  { queueType: 'stream' },
  { queue: 'a\nb' },
  { queue: 'x'.repeat(251) },
])('RabbitStore refuses %o', (option) => {
  const create = () => new RabbitStore({ url: 'amqp://127.0.0.1', queue: 'orders', ...option });
  expect(create).toThrow(refusal('INVALID_OPTION', Object.keys(option)[0]));
});
