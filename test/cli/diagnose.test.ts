// The doctor's verdicts on facts that are hard to arrange on a real network.

import { expect, test } from 'vitest';
import { strayVariables } from '../../src/channel/fields.ts';
import { diagnose } from '../../src/cli/commands/doctor/diagnose.ts';

const NIC = { name: 'eth0', address: '10.0.0.1', family: 4 };

const NOTHING_AMISS = { findings: [], findingsInAll: 0, departed: [] };

/** A member that is alone in its view, and answers on both ports. */
function alone(name: string, address: string, report = {}) {
  const self = { id: name, name, address };
  const tcp = {
    view: 1,
    coordinator: name,
    members: [self],
    answeredBy: self,
    primary: true,
    ...NOTHING_AMISS,
    ...report,
  };
  return { address, udp: true, tcp };
}

function troubles({
  first = alone('a', '10.0.0.2:7800'),
  traffic = {},
  visits = [],
  unresolved = [],
  unreachable = [],
  strays = [],
}) {
  const all = [first, ...visits];
  const byGroup = new Set(all.map(({ address }) => address));
  return diagnose({
    interfaces: [NIC],
    strays,
    place: { cluster: 'orders', nic: NIC, config: { loopback: false, quorum: { kind: 'count' } }, multicast: {} },
    expected: { living: [], seeds: [], unresolved, unreachable },
    traffic: { receiveBufferBytes: 2 ** 22, echoed: true, byGroup, dropped: new Map(), ...traffic },
    visits: all,
    unvisited: 0,
  })
    .filter(({ level }) => level !== 'ok')
    .map(({ level, check, message }) => `${level} ${check}: ${message}`);
}

const OTHER = '10.0.0.3:7800';
const silentAt = (tcp: string) => ({ visits: [{ address: OTHER, udp: false, tcp }] });

test('a healthy member gives no warning', () => {
  expect(troubles({})).toEqual([]);
});

test.each([
  [/^warning settings: COTERIE_QOURUM/, { strays: strayVariables({ COTERIE_QOURUM: '2', COTERIE_HOME: '/h' }) }],
  [/^warning buffer: .* 212992 bytes/, { traffic: { receiveBufferBytes: 212_992 } }],
  [/^problem multicast: No such device/, { traffic: { joinError: 'No such device' } }],
  [/^problem multicast: .* does not go out: EPERM/, { traffic: { echoed: false, sendError: 'EPERM' } }],
  [/^problem multicast: .* does not come back/, { traffic: { echoed: false } }],
  [
    /^problem seeds: The seed db:7800 does not resolve: DNS/,
    { unresolved: [{ host: 'db', port: 7800, why: 'DNS does not answer' }] },
  ],
  [/^problem seeds: The seed 127.0.0.1:7800 cannot be reached/, { unreachable: ['127.0.0.1:7800'] }],
  [
    /^warning delay: .* takes 300 ms/,
    { visits: [{ address: OTHER, udp: true, tcp: alone('a', OTHER).tcp, path: { mtuBytes: 1500, roundTripMs: 300 } }] },
  ],
  [/^warning version: 10.0.0.3:7800 /, { traffic: { dropped: new Map([[OTHER, 'version']]) } }],
  [/^problem secret: .* another secret or cluster name/, silentAt('rejected')],
  [/^problem unreachable: 10.0.0.3:7800 /, silentAt('unreachable')],
  [/^warning blocked: .* 10.0.0.3:7800 /, { visits: [{ address: OTHER, udp: true, tcp: 'blocked' }] }],
  [/^warning absent: .* 10.0.0.3:7800/, silentAt('refused')],
])('finds %s', (finding, facts) => {
  expect(troubles(facts)).toEqual([expect.stringMatching(finding)]);
});

test('finds a split, and says why one side is not primary', () => {
  expect(troubles({ visits: [alone('b', OTHER, { primary: false, why: 'It is a minority.' })] })).toEqual([
    'problem split: The cluster is split into [a] and [b]. [b] may not act. It is a minority.',
  ]);
});

test('names a member that says nothing, if another knows it', () => {
  const b = alone('b', '10.0.0.4:7800', { primary: false, departed: [{ name: 'c', address: OTHER }] });
  expect(troubles({ visits: [b, ...silentAt('silent').visits] })).toContainEqual(
    expect.stringMatching(/^problem paused: c at 10.0.0.3:7800 /),
  );
});

test('does not say that all is well when the only member is blocked', () => {
  expect(troubles({ first: { address: OTHER, udp: true, tcp: 'blocked' } })).toContain(
    'problem nobody: No member is free to answer',
  );
});
