import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { watchExit } from '../../src/node/exit-watch.ts';
import { createKeyring } from '../../src/node/keyring.ts';
import { call, TcpListener } from '../../src/node/tcp-listener.ts';

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

const keyring = createKeyring(['a secret for the tests'], 'test');

/** It calls as an operator, so that a test can tell when the listener has read all. A close before that would be a reset. */
function watch(port, watcher) {
  const seen = { onExit: vi.fn(), onUnreachable: vi.fn() };
  const dial = (onAnswer) => call('127.0.0.1', port, keyring, 'operator', onAnswer);
  const watched = { id: 'member', retryMs: 10, call: dial, isPortFree: () => false, ...seen };
  onTestFinished(watchExit(watched, { ...seen, ...watcher }));
  return seen;
}

test('an exit is proved though the watcher stalls just after the close', async () => {
  const onCall = vi.fn();
  const [listener, port] = [new TcpListener(keyring, 'member', onCall), await freePort()];
  await listener.listen('127.0.0.1', port);
  const stall = (prove) => {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 600);
    prove();
  };
  const { onExit } = watch(port, { onSign: stall });
  await expect.poll(() => onCall).toHaveBeenCalled();
  await listener.close();
  await expect.poll(() => onExit).toHaveBeenCalledOnce();
});

test('a port that only ever refuses proves no exit, and is reported', async () => {
  const { onExit, onUnreachable } = watch(await freePort(), { onSign: (prove) => prove() });
  await expect.poll(() => onUnreachable).toHaveBeenCalledOnce();
  expect(onExit).not.toHaveBeenCalled();
});
