// How seeds resolve, on a system whose files and DNS the test makes up.
import { beforeEach, expect, test, vi } from 'vitest';
import { ownHostOf } from '../../src/node/own-address.ts';
import { Seeds } from '../../src/node/seeds.ts';

const { files, dns, lookup } = vi.hoisted(() => ({ files: new Map(), dns: vi.fn(), lookup: vi.fn() }));
vi.mock('node:fs/promises', () => ({ readFile: async (path) => files.get(path.split('/').at(-1)) ?? '' }));
vi.mock('node:os', async (original) => ({ ...(await original()), hostname: () => 'Web1' }));
vi.mock('node:dns/promises', () => ({
  lookup,
  Resolver: class {
    resolve4 = dns;
    cancel() {}
  },
}));

const refuse = (code: string) => () => Promise.reject(Object.assign(new Error(code), { code }));
const resolve = (host: string) => Seeds.resolveOnce([{ host, port: 7800 }], '10.0.0.1', 60_000);
const asked = () => dns.mock.calls.flat();

beforeEach(() => {
  files.clear();
  dns.mockReset().mockImplementation(refuse('ENOTFOUND'));
  lookup.mockReset().mockRejectedValue(new Error('ENOTFOUND'));
});

test.each([
  ['peers', 'search a.test b.test', ['peers.a.test', 'peers.b.test', 'peers']],
  ['peers.lan', 'search old.test\r\ndomain a.test ; why\r\n', ['peers.lan', 'peers.lan.a.test']],
  ['peers.lan', 'search a.test\noptions rotate ndots:5', ['peers.lan.a.test', 'peers.lan']],
  ['peers.', 'search a.test', ['peers.']],
  ['peers', '# search a.test', ['peers']],
])('%s with %j is asked for as %j', async (name, configuration, names) => {
  files.set('resolv.conf', configuration);
  expect((await resolve(name)).failed).toMatchObject([{ why: 'no such name' }]);
  expect(asked()).toEqual(names);
});

test('the hosts file comes before DNS, and may list a name more than once', async () => {
  files.set('hosts', '10.0.0.2 x Peers\n::1 peers\n10.0.0.3 peers\n10.0.0.4 peers2 # peers\n#10.0.0.5 peers');
  expect((await resolve('peers')).addresses).toEqual(['10.0.0.2:7800', '10.0.0.3:7800']);
  expect(asked()).toEqual([]);
});

test("the system's other sources are asked only if DNS has answered", async () => {
  files.set('nsswitch.conf', 'hosts: files mdns4_minimal [NOTFOUND=return] dns');
  files.set('resolv.conf', 'search a.test');
  lookup.mockResolvedValue([{ address: '10.0.0.2' }]);
  expect((await resolve('peers')).addresses).toEqual(['10.0.0.2:7800']);
  dns.mockReset().mockImplementation(refuse('ETIMEOUT'));
  expect((await resolve('peers')).failed).toMatchObject([{ why: 'DNS does not answer' }]);
  expect([asked(), lookup.mock.calls.length]).toEqual([['peers.a.test'], 1]);
  dns.mockImplementation(refuse('ESERVFAIL'));
  expect((await resolve('peers')).failed).toMatchObject([{ why: 'DNS does not answer' }]);
  expect((await resolve('pi.local')).addresses).toEqual(['10.0.0.2:7800']);
});

test.each([
  ['alias', '127.0.1.1', '10.0.0.1:7800', []],
  ['web1.lan', '127.0.0.1', '10.0.0.1:7800', []],
  ['peers', '127.0.0.1', '127.0.0.1:7800', ['127.0.0.1:7800']],
  ['localhost', '127.0.1.1', '127.0.0.1:7800', ['127.0.0.1:7800']],
  ['fd77::2', '', '[fd77::2]:7800', ['[fd77::2]:7800']],
])('%s at %s stands for %s', async (name, ip, address, unreachable) => {
  files.set('hosts', `${ip} ${name}`);
  expect(await resolve(name)).toEqual({ addresses: [address], failed: [], unreachable });
});

test('a name in advertise must stand for one address, and is not waited for once the channel closes', async () => {
  const advertised = (host: string, signal?: AbortSignal) =>
    ownHostOf({ advertise: { host, port: 7800 } }, { address: '172.17.0.2', family: 4 }, signal);
  files.set('hosts', '10.0.0.2 one two\n10.0.0.3 two');
  expect(await advertised('one')).toBe('10.0.0.2');
  await expect(advertised('two')).rejects.toThrow('10.0.0.2, 10.0.0.3');
  await expect(advertised('fd77::1')).rejects.toThrow('one IPv4 address');

  const closing = new AbortController();
  dns.mockImplementation(() => new Promise(() => closing.abort()));
  vi.useFakeTimers();
  await expect(advertised('silent', closing.signal).finally(vi.useRealTimers)).rejects.toThrow('DNS does not answer');
});

test('seeds resolve where every answer comes after the time-out', async () => {
  dns.mockImplementation(() => new Promise((answer) => setTimeout(answer, 20, ['10.0.0.2'])));
  const seeds = new Seeds([{ host: 'peers', port: 7800 }], '10.0.0.1', 1);
  expect((await seeds.resolve()).failed).toHaveLength(1);
  await expect.poll(async () => (await seeds.resolve()).addresses).toEqual(['10.0.0.2:7800']);
});
