import { once } from 'node:events';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { Channel, MessageProcessor } from '../../src/index.ts';
import { RabbitStore } from '../../src/rabbitmq/index.ts';
import { recordingLogger } from '../support/cluster.ts';
import { ownCluster, startNode } from '../support/processes.ts';
import { freePort } from './support/daemon.ts';
import { RabbitServer } from './support/rabbitmq.ts';

let server: RabbitServer;
beforeAll(async () => {
  server = await RabbitServer.create();
});
afterAll(() => server?.close());

test('the example: every order arrives in order, though the worker is killed, the back end stops and the broker restarts', async () => {
  const env = {
    ...ownCluster(),
    COTERIE_FAILURE_TIMEOUT_MS: '30000',
    AMQP_URL: server.url(),
    PORT: `${await freePort()}`,
  };
  const start = (file, ...args) => startNode([`examples/orders/${file}.js`, ...args], env);
  const [backends, manager] = [[start('backend')], start('manager')];
  const type = (line) => manager.child.stdin.write(`${line}\n`);
  const status = () => type('status') && manager.lines.at(-1);
  const arrived = () => [...new Set(backends.flatMap(({ lines }) => lines.join().match(/\d+/g) ?? []))].map(Number);
  const first = start('worker', 'first');
  await expect.poll(status).toBe('active: first runs 1');
  const second = start('worker', 'second');
  await expect.poll(status).toBe('active: first runs 1, second runs 0');

  type('100');
  await expect.poll(() => first.lines).toContain('forwarded order 5');
  first.child.kill('SIGKILL');
  type('10');
  await expect.poll(() => second.lines).toContain('forwarded order 110');

  backends[0].child.kill('SIGKILL');
  await backends[0].exited;
  const logged = second.errors.length;
  type('20');
  await expect.poll(() => manager.lines).toContain('placed up to order 130');
  await expect.poll(() => second.errors.slice(logged).join()).toMatch('at a message of forwarder failed');

  await server.stop();
  await expect.poll(status).toMatch(/^disconnected on second: .*ECONNREFUSED/);
  await server.start();
  type('20');
  backends.push(start('backend'));
  await expect.poll(arrived).toEqual(Array.from({ length: 150 }, (_, index) => index + 1));

  manager.child.stdin.end();
  second.child.kill('SIGTERM');
  expect([await manager.exited, await second.exited]).toEqual([0, 0]);
}, 300_000);

/** A worker and a manager in this process, which are yet to connect. */
function members(queue: string) {
  const { COTERIE_HOME, COTERIE_CLUSTER } = ownCluster();
  vi.stubEnv('COTERIE_HOME', COTERIE_HOME);
  onTestFinished(() => void vi.unstubAllEnvs());
  const logger = recordingLogger();
  const [worker, boss] = ['worker', 'boss'].map((name) => new Channel({ name, logger, failureTimeoutMs: 30_000 }));
  const store = new RabbitStore({ url: server.url(), queue, logger });
  onTestFinished(() => Promise.all([worker.close(), boss.close()]).then(() => store.close()));
  const connect = async () => {
    for (const channel of [worker, boss]) await channel.connect(COTERIE_CLUSTER);
  };
  return { worker, store, manager: new MessageProcessor(boss, 'forwarder'), connect };
}

test.each([1, 2])(
  "a handler that outlasts the broker's consumer_timeout uses up its attempts: %i tasks",
  async (tasks) => {
    await server.evaluate('application:set_env(rabbit, consumer_timeout, 500)');
    onTestFinished(() => server.evaluate('application:set_env(rabbit, consumer_timeout, 1800000)'));
    const queue = `slow-${tasks}`;
    const { worker, store, manager, connect } = members(queue);
    const contexts = [];
    const handler = (_, context) => contexts.push(context) && once(context.signal, 'abort');
    new MessageProcessor(worker, 'forwarder', { store, handler, tasks, maxAttempts: 3 });
    await connect();
    await expect.poll(() => manager.status()).toMatchObject({ depth: 0, stores: [{ connection: 'connected' }] });
    const properties = { contentType: 'text/plain', headers: { trace: 't' } };
    await server.admin(
      async (channel) => channel.sendToQueue(queue, Buffer.from('a'), properties) && channel.waitForConfirms(),
    );
    await expect
      .poll(() => manager.status())
      .toMatchObject({ failed: [{ error: expect.stringMatching('consumer_timeout') }] });
    expect(contexts[0]).toMatchObject({ hasId: false, attempt: 1, ...properties });
    if (tasks === 1) expect(contexts.map(({ attempt }) => attempt)).toEqual([1, 2, 3]);
    await manager.discard();
    await expect.poll(() => server.inspect(queue)).toMatchObject({ messageCount: 0, consumerCount: tasks });
    expect(await manager.status()).toMatchObject({ active: true, failed: [], retrying: [] });
  },
);

test('each task is one consumer at the broker, and a failed message stays there until it is discarded', async () => {
  const { worker, store, manager, connect } = members('tasks');
  const calls = [];
  const handler = (payload) => calls.push(payload) && payload === 'bad' && Promise.reject(new Error('no'));
  new MessageProcessor(worker, 'forwarder', { store, handler, tasks: 3, retryDelayMs: 10 });
  await connect();
  const queue = () => server.inspect('tasks');

  await expect.poll(queue).toMatchObject({ consumerCount: 3 });
  await manager.deactivate();
  expect(await queue()).toMatchObject({ consumerCount: 0 });
  const id = await store.put('bad');
  await manager.activate();
  await expect.poll(() => manager.status()).toMatchObject({ active: false, failed: [{ id, error: 'no' }] });
  await expect.poll(queue).toMatchObject({ consumerCount: 0, messageCount: 1 });

  await manager.setTasks(1);
  await store.put('good');
  await manager.discard(id);
  await expect.poll(() => calls).toEqual(['bad', 'bad', 'bad', 'bad', 'good']);
  await expect.poll(queue).toMatchObject({ consumerCount: 1, messageCount: 0 });
});
