// Each checker must be able to fail, and must not fail on what its guarantee allows.
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { isLinearizable } from '../../src/testing/checkers/linearizable.ts';
import { checkers, violations } from '../../src/testing/index.ts';

const history = ({ expect = {}, ...parts }) => ({
  members: [],
  terms: [],
  operations: [],
  foundings: [],
  expect: { primary: false, held: [], goodClocks: false, durable: false, ...expect },
  ...parts,
});
const view = (id: number, members: string, primary = true) => ({ type: 'view', id, members: [...members], primary });
const send = (from: string, seq: number, lane = 'group') => ({ type: 'send', from, seq, lane });
const got = (from: string, seq: number, lane = 'group') => ({ type: 'deliver', from, seq, lane });
const ended = (events: object) => ({ members: Object.entries(events).map(([id, events]) => ({ id, events })) });
const running = (events: object, primary = true) => ({
  members: ended(events).members.map((member) => ({ ...member, final: { primary } })),
});
const term = (member: string, token: number, from: number, until: number, more = {}) => ({
  resource: 'lock',
  founding: 'f',
  ...{ member, token, from, until, ...more },
});
/** A call from `at` to `at + 1`. With no result, an add is one whose outcome is unknown. */
const call = (kind: string, result: number | undefined, at: number, more = {}) => ({
  ...{ key: 'k', member: 'a', founding: 'f', kind, result, argument: kind === 'add' ? 1 : 0 },
  ...{ invokedAt: at, returnedAt: result === undefined ? Infinity : at + 1, ...more },
});

const transact = (conditions, put, result, at: number) =>
  call('transact', result, at, { argument: { if: conditions, put } });
const left = (events: object) => ({
  members: ended(events).members.map((member) => ({ ...member, left: member.id === 'a' })),
});
const entry = (version: number, content: string, founding = 'f') => ({ key: 'k', version, content, founding });
const showed = (...copies) => ({ members: copies.map((writes, id) => ({ id, events: [], writes })) });
const endedWith = (...finals) => ({ members: finals.map((final, id) => ({ id, events: [], final })) });
const copy = (...registry) => ({ primary: true, registry });

const ab = view(1, 'ab');
const twoSent = [ab, send('a', 0), send('a', 1), got('a', 0), got('a', 1)];
const foundedBy = (founders: string) => [
  { id: 'f', at: 0, founders: ['a'] },
  { id: 'g', at: 5, founders: [...founders] },
];
const lostInFounding = [call('add', 5, 0), call('get', 0, 10, { founding: 'g' })];
const lowerInFounding = [term('a', 2, 0, 5), term('b', 1, 5, 9, { founding: 'g' })];

const CASES = {
  V1: {
    finds: {
      'a view id that repeats': ended({ a: [view(2, 'a'), view(2, 'ab')] }),
      'a view without its member': ended({ a: [view(1, 'b')] }),
    },
    allows: { 'a gap in the ids': ended({ a: [view(1, 'a'), view(5, 'ab')] }) },
  },
  V2: {
    finds: { 'two lists for one view': ended({ a: [ab], b: [view(1, 'abc')] }) },
    allows: { 'one id under two coordinators': ended({ a: [view(1, 'a')], b: [view(1, 'b')] }) },
  },
  V3: {
    finds: {
      'members that change places': ended({ a: [view(1, 'abc'), view(2, 'acb')] }),
      'a joiner that goes first': ended({ a: [view(1, 'a'), view(2, 'ba')], b: [view(2, 'ba')] }),
      'a side that is not primary going first': ended({
        a: [view(1, 'a'), view(2, 'ba')],
        b: [view(1, 'b', false), view(2, 'ba')],
      }),
    },
    allows: {
      'a primary side going first': ended({ a: [view(1, 'a', false), view(2, 'ba')], b: [view(1, 'b')] }),
      'a leader that ended before it saw its last views': ended({
        a: [view(1, 'a'), view(3, 'ba')],
        b: [view(1, 'b', false)],
      }),
    },
  },
  V4: {
    finds: {
      'two views at the end': running({ a: [view(1, 'a')], b: [view(1, 'b')] }),
      'a dead member in the last view': running({ a: [ab] }),
      'a member with no view': running({ a: [] }),
    },
    allows: { 'one view': running({ a: [ab], b: [ab] }) },
  },
  V5: {
    finds: {
      'a member that is not primary': { ...running({ a: [ab] }, false), expect: { primary: true } },
      'a resource that nobody holds': { terms: [term('a', 1, 0, 5)], expect: { primary: true, held: ['lock'] } },
    },
    allows: {
      'a view that lacks its quorum': running({ a: [ab] }, false),
      'a resource that is held': { terms: [term('a', 1, 0, Infinity)], expect: { primary: true, held: ['lock'] } },
    },
  },
  M1: {
    finds: {
      'a duplicate': ended({ a: twoSent, b: [ab, got('a', 0), got('a', 0)] }),
      'a wrong order': ended({ a: twoSent, b: [ab, got('a', 1), got('a', 0)] }),
      damage: ended({ a: twoSent, b: [ab, { ...got('a', 0), damaged: true }] }),
      'a gap': ended({ a: twoSent, b: [ab, got('a', 1)] }),
      'a lost last message': running({ a: twoSent, b: [ab, got('a', 0)] }),
    },
    allows: {
      'all arriving': running({ a: twoSent, b: [ab, got('a', 0), got('a', 1)] }),
      'a loss at a split': running({ a: twoSent, b: [ab, got('a', 0), view(2, 'b')] }),
    },
  },
  M2: {
    finds: {
      'a multicast after the view change': ended({
        a: [ab, got('a', 0), view(2, 'ab')],
        b: [ab, view(2, 'ab'), got('a', 0)],
      }),
    },
    allows: {
      'a difference between sides': ended({ a: [ab, got('a', 0), view(2, 'a')], b: [ab, view(2, 'b')] }),
      'a unicast to one': ended({ a: [ab, got('b', 0, 'direct'), view(2, 'ab')], b: [ab, view(2, 'ab')] }),
    },
  },
  M3: {
    finds: {
      'two orders': ended({
        a: [ab, got('a', 0, 'total'), got('b', 0, 'total')],
        b: [ab, got('b', 0, 'total'), got('a', 0, 'total')],
      }),
    },
    allows: {
      'one that got less far': ended({
        a: [ab, got('a', 0, 'total'), got('b', 0, 'total')],
        b: [ab, got('a', 0, 'total')],
      }),
      'two orders of plain multicasts': ended({ a: [ab, got('a', 0), got('b', 0)], b: [ab, got('b', 0), got('a', 0)] }),
    },
  },
  M4: {
    finds: {
      'a lost last message': left({ a: twoSent, b: [ab, got('a', 0), view(2, 'b')] }),
      'a last message that comes after the leave': left({
        a: twoSent,
        b: [ab, got('a', 0), view(2, 'b'), got('a', 1)],
      }),
    },
    allows: {
      'a loss in a crash': ended({ a: twoSent, b: [ab, got('a', 0), view(2, 'b')] }),
      'a receiver that ends first': left({ a: twoSent, b: [ab, got('a', 0)] }),
      'a split before the leave': left({ a: [...twoSent, view(2, 'a')], b: [ab, got('a', 0), view(2, 'b')] }),
    },
  },
  X1: {
    finds: {
      'an overlap': { terms: [term('a', 1, 0, 5), term('b', 2, 4.9, 9)] },
      'a term within another': { terms: [term('b', 2, 4, 5), term('a', 1, 0, Infinity)] },
    },
    allows: {
      'a hand-over': { terms: [term('a', 1, 0, 5), term('b', 2, 5, 9)] },
      'two resources': { terms: [term('a', 1, 0, 5), term('b', 2, 0, 5, { resource: 'other' })] },
    },
  },
  X2: {
    finds: {
      'a token that repeats': { terms: [term('a', 1, 0, 5), term('b', 1, 5, 9)] },
      'a token that is no safe integer': { terms: [term('a', 2 ** 53, 0, 5)] },
      'a lower token after a founding, with good clocks': { terms: lowerInFounding, expect: { goodClocks: true } },
    },
    allows: { 'a lower token after a founding, with bad clocks': { terms: lowerInFounding } },
  },
  R1: {
    finds: {
      'a count handed out twice': { operations: [call('add', 1, 0), call('add', 1, 0)] },
      'a stale read': { operations: [call('add', 1, 0), call('add', 2, 2), call('get', 1, 4)] },
      'an add that applied twice': { operations: [call('add', 1, 0), call('get', 2, 2)] },
      'a doubtful add that applied twice': {
        operations: [call('get', 0, 0), call('add', undefined, 2), call('get', 2, 4)],
      },
      'half a transaction': { operations: [transact({}, { x: 1, y: 2 }, true, 0), call('list', { x: 1 }, 2)] },
      'two transactions on one version': {
        operations: [transact({ x: 1 }, { x: 2 }, true, 0), transact({ x: 1 }, { x: 3 }, true, 0)],
      },
      'a transaction that fails for no reason': {
        operations: [call('list', { x: 1 }, 0), transact({ x: 1, y: null }, { x: 2 }, false, 2)],
      },
      'a list with a deleted entry': { operations: [transact({}, { x: null }, true, 0), call('list', { x: 1 }, 2)] },
      'an entry that nobody wrote': { operations: [call('list', {}, 0), call('list', { x: 1 }, 2)] },
      'a doubtful transaction that ignored its condition': {
        operations: [call('list', {}, 0), transact({ x: 1 }, { y: 2 }, undefined, 2), call('list', { y: 2 }, 4)],
      },
    },
    allows: {
      'a race that one transaction wins': {
        operations: [
          transact({ x: 1 }, { x: 2 }, false, 0),
          transact({ x: 1 }, { x: 3 }, true, 0),
          call('list', { x: 3 }, 2),
        ],
      },
      'a doubtful transaction that applies late': {
        operations: [transact({ x: null }, { x: 1 }, undefined, 0), call('list', {}, 2), call('list', { x: 1 }, 4)],
      },
      'calls that overlap': { operations: [call('add', 2, 0), call('add', 1, 0.5)] },
      'a doubtful add that applies late': {
        operations: [call('add', undefined, 0), call('get', 0, 2), call('get', 1, 4)],
      },
      'a new start in a new founding': { operations: lostInFounding },
    },
  },
  R2: {
    finds: {
      'a write that is lost': { operations: [call('add', 5, 0), call('get', 4, 2)] },
      'a write that its writer lost in a founding': { operations: lostInFounding, foundings: foundedBy('ab') },
      'a write that voters lost': { operations: lostInFounding, foundings: foundedBy('b'), expect: { durable: true } },
    },
    allows: { 'a founding by others': { operations: lostInFounding, foundings: foundedBy('b') } },
  },
  R3: {
    finds: {
      'two contents for one version': showed([entry(1, 'x')], [entry(1, 'y')]),
      'an entry that one copy lacks': endedWith(copy(), copy(entry(1, 'x'))),
      'a copy that stays behind': endedWith(copy(entry(2, 'x')), copy(entry(2, 'x')), copy(entry(1, 'x'))),
    },
    allows: {
      'one version in two foundings': showed([entry(1, 'x')], [entry(1, 'y', 'g')]),
      'an old copy outside the primary view': endedWith(copy(entry(2, 'x')), {
        ...copy(entry(1, 'x')),
        primary: false,
      }),
    },
  },
};

describe.each(Object.keys(checkers))('%s', (name) => {
  test.each(Object.entries(CASES[name].finds))('finds %s', (_, parts) => {
    expect(violations(history(parts))).toContainEqual(expect.stringMatching(`^${name}: `));
  });

  test.each(Object.entries(CASES[name].allows))('allows %s', (_, parts) => {
    expect(checkers[name](history(parts))).toBeUndefined();
  });
});

/** Tries every order. Until a definite operation has fixed it, the state may be anything. */
function someOrderExplains(left, state: number | undefined): boolean {
  if (left.every(({ returnedAt }) => returnedAt === Infinity)) return true;
  return left.some((next) => {
    const { kind, argument, result, invokedAt, returnedAt } = next;
    const rest = left.filter((other) => other !== next);
    if (rest.some((other) => other.returnedAt < invokedAt)) return false;
    if (kind === 'set') return someOrderExplains(rest, argument);
    const after = state === undefined ? result : state + argument;
    return (returnedAt === Infinity || after === result) && someOrderExplains(rest, after);
  });
}

test('the search for a linearization agrees with trying every order', () => {
  const small = (max: number) => fc.integer({ min: 0, max });
  const operation = fc
    .tuple(fc.constantFrom('add', 'get', 'set'), small(3), small(8), fc.constantFrom(0.5, 0.5, 2.5, 5.5, Infinity))
    .map(([kind, value, invokedAt, tookMs]) => ({
      kind,
      argument: { add: 1, get: 0, set: value }[kind],
      result: kind === 'set' || tookMs === Infinity ? undefined : value,
      invokedAt,
      returnedAt: invokedAt + tookMs,
    }));
  const agrees = (operations) => isLinearizable(operations) === someOrderExplains(operations, undefined);
  fc.assert(fc.property(fc.array(operation, { maxLength: 6 }), agrees), { seed: 1, numRuns: 3000 });
});

test('the search ends on many increments that overlap, beside doubtful ones', () => {
  const add = (result, returnedAt) => ({ kind: 'add', argument: 1, result, invokedAt: 0, returnedAt });
  const counts = Array.from({ length: 60 }, (_, index) => add(((index + 1) % 60) + 1, 1));
  const doubtful = Array(12).fill(add(undefined, Infinity));
  expect(isLinearizable([...counts, ...doubtful])).toBe(true);
  expect(isLinearizable([...counts, add(30, 1), ...doubtful])).toBe(false);
});
