import { afterEach, describe, expect, test, vi } from 'vitest';
import { configure } from '../../src/channel/config.ts';
import { Channel, Layer } from '../../src/index.ts';
import { LAN } from '../support/cluster.ts';
import { coded } from '../support/errors.ts';

afterEach(() => void vi.unstubAllEnvs());

const [OLD, NEW] = ['the old secret of ours', 'the new secret of ours'];

test('with nothing set, a channel stays on this host', () => {
  expect(configure({}, {})).toMatchObject({
    loopback: true,
    port: 0,
    quorum: { kind: 'host' },
    failureTimeoutMs: 2000,
  });
  expect(configure(LAN, {}).quorum).toEqual({ kind: 'unset' });
});

test('a channel reads the environment, and an option wins over it', () => {
  vi.stubEnv('COTERIE_NAME', 'from-environment');
  vi.stubEnv('COTERIE_FAILURE_TIMEOUT_MS', '500');
  expect(new Channel()).toMatchObject({ self: { name: 'from-environment' }, failureTimeoutMs: 500 });
  expect(new Channel({ name: 'from-code', failureTimeoutMs: undefined })).toMatchObject({
    self: { name: 'from-code' },
    failureTimeoutMs: 500,
  });
});

test('channels with no name get different ones', () => {
  expect(new Channel().self.name).not.toBe(new Channel().self.name);
});

describe('the environment as people type it', () => {
  const local = (port: number) => ({ host: 'localhost', port });
  test.each([
    [{ COTERIE_NAME: '  Nœud 1\r\n' }, { name: 'Nœud 1' }],
    [
      { COTERIE_NAME: '', COTERIE_PORT: ' ', COTERIE_QUORUM: '', COTERIE_BIND: '' },
      { name: undefined, port: 0, loopback: true },
    ],
    [{ COTERIE_BIND: ' Loopback\r', NODE_ENV: 'production' }, { loopback: true }],
    [{ COTERIE_BIND: 'localhost' }, { loopback: true }],
    [
      { COTERIE_BIND: '10.0.0.0/8 ', COTERIE_SECRET: `${OLD}\n` },
      { bind: '10.0.0.0/8', loopback: false, secrets: [OLD] },
    ],
    [{ COTERIE_SECRET: `${NEW}, ${OLD},` }, { secrets: [NEW, OLD] }],
    [{ COTERIE_SECRET: `${NEW}\r\n${OLD}\r\n` }, { secrets: [NEW, OLD] }],
    [{ COTERIE_PORT: ' 7800\r' }, { port: 7800 }],
    [{ COTERIE_MULTICAST: 'False' }, { multicast: false }],
    [{ COTERIE_MULTICAST: 'off' }, { multicast: false }],
    [{ COTERIE_MULTICAST: '239.1.2.3:4000' }, { multicast: { address: '239.1.2.3', port: 4000 } }],
    [{ COTERIE_MULTICAST: '[FF15::1]:4000' }, { multicast: { address: 'FF15::1', port: 4000 } }],
    [{ COTERIE_SEEDS: 'LocalHost:1, localhost:2\r\nlocalhost:3 localhost:4,' }, { seeds: [1, 2, 3, 4].map(local) }],
    [
      { COTERIE_SEEDS: 'localhost,[::1]:9,::1', COTERIE_PORT: '7' },
      { seeds: [local(7), { host: '::1', port: 9 }, { host: '::1', port: 7 }] },
    ],
    [
      { COTERIE_ADVERTISE: ' Host-A:17800\r', COTERIE_SEEDS: 'b', COTERIE_BIND: 'eth0', COTERIE_SECRET: OLD },
      { advertise: { host: 'host-a', port: 17_800 }, port: 17_800, seeds: [{ host: 'b', port: 17_800 }] },
    ],
    [{ COTERIE_QUORUM: ' 3 ' }, { quorum: { kind: 'count', count: 3 } }],
    [{ COTERIE_QUORUM: 'Seeds', COTERIE_SEEDS: 'localhost', COTERIE_PORT: '7' }, { quorum: { kind: 'seeds' } }],
    [
      { COTERIE_VOTERS: 'a, b ,c\r\n', COTERIE_NAME: 'b', COTERIE_DATA_DIR: '/var/lib/my data\r' },
      { quorum: { kind: 'voters', names: ['a', 'b', 'c'] }, dataDir: '/var/lib/my data' },
    ],
    [{ COTERIE_EXIT_WATCH: 'NO', COTERIE_LOG_LEVEL: ' Debug ' }, { exitWatch: false }],
  ])('%j', (environment, config) => {
    expect(configure({}, { COTERIE_BIND: 'loopback', ...environment })).toMatchObject(config);
  });
});

describe('a bad value is refused at once, with its name and what it takes', () => {
  const BAD = {
    name: ['', ' ', 7, 'two\nlines', '\u001b[31mred', 'x'.repeat(201), '\ud800'],
    bind: ['0.0.0.0', '::', 7, ''],
    port: [-1, 65_536, 1.5, 'http', Number.NaN],
    advertise: ['0.0.0.0:1', '::', 'localhost:1', '239.1.1.1', 'http://a:1', 'a:1,b:2', '7800', 7800],
    secret: ['too short', [], [OLD, 'too short'], Array(9).fill(OLD), 7],
    multicast: ['maybe', '10.0.0.1', { address: '10.0.0.1' }, { port: 0 }, { ttl: 256 }, { adress: '239.1.1.1' }, []],
    seeds: ['http://a:1', 'a:99999', [7], '[nonsense]:1'],
    quorum: [0, 1.5, 2001, 'majority', true],
    voters: [[], ['a', 'a'], ['a', ''], [...'abcdefghijklmnop']],
    dataDir: ['', 7],
    roles: [[7], Array(20).fill('x'.repeat(200))],
    meta: [{ count: 1 }, ['a'], new Map(), 'a', { large: 'x'.repeat(2048) }],
    failureTimeoutMs: [99, 3_600_001, '2s', Infinity],
    maxDatagramBytes: [511, 65_508],
    exitWatch: ['perhaps'],
    stack: [[], () => {}, (layers) => layers.slice(1), (layers) => layers.reverse(), (layers) => [...layers, 7]],
    logger: [null, {}, 'debug'],
  };
  test.each(Object.entries(BAD))('%s', (key, values) => {
    for (const value of values)
      expect(() => new Channel({ [key]: value }), `${value}`).toThrow(coded('INVALID_OPTION', `${key} takes`));
  });

  test.each(['PORT', 'SECRET', 'MULTICAST', 'SEEDS', 'QUORUM', 'FAILURE_TIMEOUT_MS', 'EXIT_WATCH', 'LOG_LEVEL'])(
    'COTERIE_%s',
    (name) => {
      expect(() => configure({}, { [`COTERIE_${name}`]: 'what?' })).toThrow(
        coded('INVALID_OPTION', `COTERIE_${name}`, 'takes'),
      );
    },
  );

  test('but a secret is never shown', () => {
    const silent = expect.objectContaining({ message: expect.not.stringContaining('hunter2') });
    expect(() => new Channel({ secret: 'hunter2' })).toThrow(silent);
    expect(() => configure({}, { COTERIE_SECRET: 'hunter2' })).toThrow(silent);
  });
});

test.each([
  ['options that are no object', 'orders', {}, 'an object of options'],
  ['a misspelt option', { failureTimeout: 500 }, {}, 'failureTimeoutMs'],
  ['an interface with no secret', { bind: 'eth0' }, {}, 'needs a secret'],
  ['no bind in production', {}, { NODE_ENV: 'Production ' }, 'NODE_ENV'],
  ['no bind under Kubernetes', {}, { KUBERNETES_SERVICE_HOST: '10.0.0.1' }, 'Kubernetes'],
  ['no bind with a secret', {}, { COTERIE_SECRET: OLD }, 'With COTERIE_SECRET set, the option bind'],
  ['no bind with a port', {}, { COTERIE_PORT: '7800' }, 'With COTERIE_PORT set'],
  ['no bind with a group', {}, { COTERIE_MULTICAST: 'false' }, 'With COTERIE_MULTICAST set'],
  ['a line of one space in an env file', {}, { ' \nCOTERIE_BIND': 'eth0' }, 'COTERIE_BIND would be missed'],
  ['a byte order mark', LAN, { '\uFEFFCOTERIE_QUORUM': '2' }, 'COTERIE_QUORUM would be missed, as its name has a byte'],
  ['a byte order mark before a comment', {}, { '\uFEFF# live\r\nNODE_ENV': 'production' }, 'NODE_ENV would be missed'],
  ['a space after a name', {}, { 'COTERIE_HOME ': '/srv' }, 'COTERIE_HOME would be missed'],
  ['two binds that disagree', { bind: 'loopback' }, { COTERIE_BIND: 'eth0' }, 'COTERIE_BIND'],
  ['remote seeds on loopback', { seeds: ['10.0.0.1:7800'] }, {}, '10.0.0.1:7800'],
  ['advertise on loopback', { advertise: '10.0.0.1:7800' }, {}, 'advertise needs bind'],
  ['a seed with no port', { seeds: ['localhost'] }, {}, 'has no port'],
  ['no way to meet', { ...LAN, multicast: false }, {}, 'needs seeds'],
  ["quorum: 'seeds' with no seeds", { ...LAN, quorum: 'seeds' }, {}, 'COTERIE_SEEDS'],
  ["quorum: 'seeds' with no port", { quorum: 'seeds', seeds: 'localhost:1' }, {}, 'COTERIE_PORT'],
  ['voters and a quorum', { voters: ['a'], quorum: 1 }, {}, 'cannot both'],
  ['a voter with no folder', { voters: ['a'], name: 'a' }, {}, 'dataDir'],
  ['a folder with no name', { voters: ['a'], dataDir: 'data' }, {}, 'needs a name'],
  ['a folder with no voters', { name: 'a', dataDir: 'data' }, {}, 'needs voters'],
])('refuses %s', (_, options, environment, words) => {
  expect(() => configure(options, environment)).toThrow(coded('INVALID_OPTION', words));
});

test('the stack may gain layers, and a subclass may stand for a default one', () => {
  class Extra extends Layer {}
  const { layers } = configure({ stack: ([First, ...rest]) => [class extends First {}, Extra, ...rest] }, {});
  expect(layers.toSpliced(0, 2)).toEqual(configure({}, {}).layers.slice(1));
  expect(layers[1]).toBe(Extra);
});
