// A later release beside this one. It offers protocol 2, which adds a frame and the registry operation `increment`.
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { decode, encode } from '../../protocols/codec.ts';
import { Store } from '../../protocols/registry/store.ts';
import { Layer } from '../../src/index.ts';
import { CLUSTER, LAN, primary } from '../support/cluster.ts';
import { coded } from '../support/errors.ts';
import { DATABASE, SEEDS, Stage, TIMEOUT_MS, viewsOf } from '../support/stage.ts';

/** The ids of the members that run the later release. */
const upgraded = new Set<string>();

beforeEach(() => {
  const { apply } = Store.prototype;
  const understood = ([origin, encoded]) => {
    const [ids, operations] = decode(encoded);
    return [origin, encode([ids, operations.map((one) => (one[0] === 'increment' ? ['add', one[1], 1] : one))])];
  };
  vi.spyOn(Store.prototype, 'apply').mockImplementation(function (batch, selfId, effects) {
    const submissions = upgraded.has(selfId) ? batch.submissions.map(understood) : batch.submissions;
    apply.call(this, { ...batch, submissions }, selfId, effects);
  });
});

afterEach(() => {
  vi.restoreAllMocks();
  upgraded.clear();
});

/** The options of the later release. Its coordinator counts each view that runs `incrementsFrom` or above. */
function later({ min = 1, incrementsFrom = 2 } = {}) {
  class Later extends Layer {
    /** Below zero, so that none is the id of an operation of the application's. */
    lastId = 0;

    constructor(context) {
      super(context);
      context.self.protocols = { min, max: 2 };
      upgraded.add(context.self.id);
    }

    up(event) {
      if (event.type === 'view') this.view = event.view;
      const [coordinator] = this.view?.members ?? [];
      if (event.type === 'current' && this.view.protocol >= incrementsFrom && coordinator.id === this.context.self.id) {
        this.down({ type: 'submit', id: --this.lastId, operation: ['increment', 'views'] });
      }
      super.up(event);
    }
  }
  /** Each packet to a member begins with a frame that this release does not know. */
  class Gossip extends Layer {
    down(event) {
      if (event.type === 'send-frame') this.sendFrame(event.to, { type: 'gossip', news: [1, { two: 3 }] });
      super.down(event);
    }
  }
  return { stack: ([transport, ...rest]) => [transport, Gossip, ...rest, Later] };
}

test.each([
  ['quorum: 2', { ...LAN, quorum: 2 }],
  ["quorum: 'seeds'", SEEDS],
  ['database', DATABASE],
])('with %s, it rolls through a running cluster and back, and nothing is lost', async (_, options) => {
  const stage = new Stage(options);
  const { sim } = stage;
  const members = await stage.cluster('abc');
  await stage.contend(...members);
  const [counts, increments] = [[], []];
  for (const release of [later(), {}]) {
    for (const name of 'abc') {
      await members.shift().close();
      members.push(stage.start(name, release));
      await stage.contend(members.at(-1));
      await sim.until(() => primary(members) && stage.holder, { timeoutMs: TIMEOUT_MS });
      const views = members.map(viewsOf);
      await sim.advance(2 * TIMEOUT_MS);
      expect(views.flat()).toEqual([]);
      counts.push(await stage.increment(members.at(-1)));
      increments.push(await members.at(-1).registry.get('views'));
    }
  }
  expect(counts).toEqual([1, 2, 3, 4, 5, 6]);
  // Version 2 runs from when the last old member has left until one is back.
  expect(increments).toEqual([undefined, undefined, 2, 3, 3, 3]);
  expect(members.map((member) => member.status().counters.dropped.malformed)).toEqual([0, 0, 0]);
  expect(stage.broken()).toEqual([]);
});

test.each([
  ['joins', {}, later({ min: 2 })],
  ['is joined', later({ min: 2 }), {}],
])(
  'one with no version in common %s: the newcomer is refused, and the cluster goes on',
  async (_, running, joining) => {
    const stage = new Stage({ ...SEEDS, ...running });
    const members = await stage.cluster('ab');
    const views = members.map(viewsOf);
    const newcomer = stage.sim.channel({ name: 'c', ...SEEDS, ...joining });
    await expect(newcomer.connect(CLUSTER)).rejects.toEqual(coded('JOIN_REFUSED', 'no protocol version in common'));
    expect([await stage.increment(members[1]), views.flat()]).toEqual([1, []]);
  },
);

test('an unknown operation stops the member, which never applies it as nothing', async () => {
  const stage = new Stage();
  const { sim } = stage;
  const a = stage.start('a', later({ incrementsFrom: 1 }));
  await stage.untilPrimary(a);
  await sim.advance(100);
  const b = stage.start('b');
  await expect(sim.advance(TIMEOUT_MS)).rejects.toEqual(coded('INTERNAL', '"increment" is of a later release'));
  expect([b.state, b.lease, b.registry.peek('views')?.value]).toEqual(['closed', undefined, 1]);
});
