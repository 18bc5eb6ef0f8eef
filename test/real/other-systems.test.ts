// What macOS and Windows do differently, as far as Linux can imitate it.
import { Socket } from 'node:dgram';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Datagrams } from '../../src/node/datagrams.ts';
import { chooseInterface, findInterface, withZone } from '../../src/node/interfaces.ts';
import { createKeyring } from '../../src/node/keyring.ts';
import { bindPort } from '../../src/node/own-address.ts';
import { TcpListener } from '../../src/node/tcp-listener.ts';

const LOOPBACK = chooseInterface({ bind: 'loopback' });
const coded = (code: string) => Object.assign(new Error(code), { code });

async function bound() {
  onTestFinished(() => void vi.restoreAllMocks());
  const { datagrams, listener } = await bindPort(0, LOOPBACK, () => ({
    datagrams: new Datagrams(LOOPBACK, {}),
    listener: new TcpListener(createKeyring(['a secret for the tests'], 'test'), 'member', () => {}),
  }));
  onTestFinished(() => Promise.all([datagrams.close(), listener.close()]));
  return { datagrams, listener };
}

test('a system that refuses a large socket buffer is asked for a smaller one', async () => {
  const granted = vi.fn();
  for (const method of ['setRecvBufferSize', 'setSendBufferSize']) {
    vi.spyOn(Socket.prototype, method).mockImplementation((bytes) => {
      if (bytes > 1_800_000) throw coded('ERR_SOCKET_BUFFER_SIZE');
      granted(bytes);
    });
  }
  await bound();
  expect(granted.mock.calls).toEqual([[2 ** 20], [2 ** 20]]);
});

test('a multicast is copied to this host only if it is for strangers, or a reader is here', async () => {
  const { datagrams } = await bound();
  await datagrams.join({});
  const setting = vi.spyOn(Socket.prototype, 'setMulticastLoopback');
  vi.spyOn(Socket.prototype, 'send').mockReturnValue();
  for (const readers of [['10.0.0.2:7800'], ['10.0.0.2:7800', '127.0.0.2:7801'], ['10.0.0.3:7800'], undefined]) {
    datagrams.multicast([], readers);
  }
  expect(setting.mock.calls).toEqual([[false], [true], [false], [true]]);
});

test('a free port is found where each one that UDP is given is reserved for TCP', async () => {
  const { listen } = TcpListener.prototype;
  vi.spyOn(TcpListener.prototype, 'listen').mockImplementation(function (host, port) {
    return port === 0 ? listen.call(this, host, port) : Promise.reject(coded('EACCES'));
  });
  const { datagrams, listener } = await bound();
  expect(datagrams.port).toBe(listener.port);
});

test('on Windows a zone is a number, and an interface may have any name', () => {
  const nics = [
    { name: 'Wi-Fi 2', address: '10.0.0.1', family: 4, index: 12 },
    { name: 'Wi-Fi 2', address: 'fd77::1', family: 6, index: 12 },
    { name: 'Wi-Fi 2', address: 'fe80::1', family: 6, index: 12 },
  ];
  const find = (bind: string, seeds = []) => findInterface({ bind, seeds }, nics);
  expect([find('wi-fi 2'), find('Wi-Fi 2', [{ host: 'fd77::2' }]), find('fe80::1%12')]).toEqual(nics);
  const platform = vi.spyOn(process, 'platform', 'get').mockReturnValue('win32');
  onTestFinished(() => platform.mockRestore());
  expect(withZone('fe80::2', nics[2])).toBe('fe80::2%12');
});
