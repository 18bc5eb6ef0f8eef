// A rule that no test misses is not tested. Each is taken out in turn, and the checkers must notice.
import { afterEach, describe, expect, test, vi } from 'vitest';
import { Backings } from '../../protocols/primary/backings.ts';
import * as basis from '../../protocols/primary/basis.ts';
import * as configuration from '../../protocols/primary/configuration.ts';
import { FoundingLease } from '../../protocols/primary/founding-lease.ts';
import { PrimaryHistory } from '../../protocols/primary/history.ts';
import { presenceOf } from '../../protocols/primary/inheritance.ts';
import { Leases } from '../../protocols/primary/leases.ts';
import { Primary } from '../../protocols/primary/primary.ts';
import * as rules from '../../protocols/primary/rules.ts';
import { Takeover } from '../../protocols/primary/takeover.ts';
import { HeldOutcomes } from '../../protocols/registry/held-outcomes.ts';
import { Registry } from '../../protocols/registry/registry.ts';
import { Replica } from '../../protocols/registry/replica.ts';
import { Requests } from '../../protocols/registry/requests.ts';
import * as saver from '../../protocols/registry/saver.ts';
import { Sequencer } from '../../protocols/registry/sequencer.ts';
import { DiskJournal } from '../../src/disk/journal.ts';
import * as lasting from '../scenarios/lasting-schedules.ts';
import * as schedules from '../scenarios/schedules.ts';
import { OPENING_PERIOD, OPENINGS } from '../simulation/long-faults/copies.ts';
import { randomRun } from '../simulation/random-run.ts';

afterEach(() => void vi.restoreAllMocks());

/** Puts `replacement` in a function's place. It gets the real one first. */
function wrap(owner, name: string, replacement) {
  const real = owner[name];
  vi.spyOn(owner, name).mockImplementation(function (...args) {
    return replacement(real.bind(this), ...args);
  });
}

const acknowledgeBeforeSync = () => wrap(DiskJournal.prototype, 'whenSynced', (_, callback) => callback());
const acknowledgeBeforeStorage = () => wrap(HeldOutcomes.prototype, 'hold', () => false);

describe.each([
  {
    rule: 'the lease wait',
    guarantee: 'X1',
    schedule: schedules.holderRemovedWithFreshLease,
    takeOut: () => vi.spyOn(Backings.prototype, 'waitMs').mockReturnValue(0),
  },
  {
    rule: 'the attempt record',
    guarantee: 'X1',
    schedule: schedules.viewInstalledBehindOnesBack,
    takeOut: () => vi.spyOn(PrimaryHistory.prototype, 'attempt').mockImplementation(() => {}),
  },
  {
    rule: "the leaver's last answer",
    guarantee: 'X1',
    schedule: schedules.leaverKnowsOfLaterView,
    takeOut() {
      const { discount } = PrimaryHistory.prototype;
      vi.spyOn(PrimaryHistory.prototype, 'discount').mockImplementation(function (id) {
        return discount.call(this, id, undefined);
      });
    },
  },
  {
    rule: "the witness's lease",
    guarantee: 'X1',
    schedule: schedules.exitSeenWithoutLease,
    takeOut() {
      const { onDeparted } = Primary.prototype;
      vi.spyOn(Primary.prototype, 'onDeparted').mockImplementation(function (...departure) {
        const mayAct = vi.spyOn(Leases.prototype, 'mayAct', 'get').mockReturnValue(true);
        onDeparted.apply(this, departure);
        mayAct.mockRestore();
      });
    },
  },
  {
    rule: 'resending only after the opening batch',
    guarantee: 'R1',
    schedule: schedules.coordinatorDiesBeforeCommit,
    takeOut: () => vi.spyOn(Requests.prototype, 'inDoubt', 'get').mockReturnValue(false),
  },
  {
    rule: 'a commit in memory needs every voter',
    guarantee: 'R2',
    schedule: lasting.onlyHoldersAreKilled,
    takeOut: () =>
      vi.spyOn(Sequencer.prototype, 'storedByAll').mockImplementation(function () {
        return this.storedByMajority(this.stored.size);
      }),
  },
  {
    rule: 'the log comes from a voter, not from a standby',
    guarantee: 'R2',
    schedule: lasting.standbyProposes,
    takeOut: () =>
      wrap(Registry.prototype, 'reconcile', (reconcile, offers, succession) =>
        reconcile(
          offers.map((offer) => ({ ...offer, eligible: true })),
          succession,
        ),
      ),
  },
  {
    rule: 'acknowledging only after the sync',
    guarantee: 'R2',
    schedule: lasting.blackoutWithSlowDisks,
    takeOut: acknowledgeBeforeSync,
  },
  {
    rule: 'acknowledging only after the storage',
    guarantee: 'R2',
    schedule: lasting.blackoutWithSlowStorage,
    takeOut: acknowledgeBeforeStorage,
  },
  {
    rule: 'an old copy of a disk does not count',
    guarantee: 'R2',
    schedule: lasting.voterFromOldCopy,
    takeOut: () =>
      wrap(basis, 'basisOf', (basisOf, answers) => ({
        ...basisOf(answers),
        present: presenceOf(answers.map(({ member }) => member)),
      })),
  },
  {
    rule: 'DNS excuses no member of a primary view',
    guarantee: 'X1',
    schedule: lasting.dnsDropsRunningMember,
    takeOut: () =>
      wrap(rules, 'objectionTo', (objectionTo, view) =>
        objectionTo(rules.isHeir(view) ? view : { ...view, basis: { ...view.basis, last: undefined, records: [] } }),
      ),
  },
  {
    rule: 'a founding by seeds waits for its members to settle',
    guarantee: 'X1',
    schedule: lasting.restartBehindCachedDns,
    takeOut: () =>
      wrap(rules, 'objectionTo', (objectionTo, view) => {
        const objection = objectionTo(view);
        return objection?.reason === 'settling' ? undefined : objection;
      }),
  },
  {
    rule: "a takeover waits for the arbiter's lease to lapse",
    guarantee: 'X1',
    schedule: lasting.elderCutOff,
    takeOut: () => wrap(Takeover.prototype, 'lapseOf', () => -Infinity),
  },
  {
    rule: "a member's lease ends with its founding's",
    guarantee: 'X1',
    schedule: () => lasting.elderCutOff(true),
    takeOut: () => wrap(FoundingLease.prototype, 'extend', (extend) => extend(Number.MAX_SAFE_INTEGER)),
  },
  {
    rule: 'a founding begins above the stored ceiling',
    guarantee: 'X2',
    schedule: lasting.clockGoesBack,
    takeOut: () =>
      wrap(saver, 'restore', (restore, context, storage, ...rest) => {
        const head = (reply) => storage.head((error, last) => reply(error, last && { ...last, ceiling: 0 }));
        restore(context, { ...storage, head }, ...rest);
      }),
  },
])('$rule', ({ guarantee, schedule, takeOut }) => {
  test('keeps every guarantee', async () => {
    expect((await schedule()).unsafe()).toEqual([]);
  });

  test(`is missed by ${guarantee} when taken out`, async () => {
    takeOut();
    expect((await schedule()).unsafe()).toContainEqual(expect.stringMatching(`^${guarantee}: `));
  });
});

test('V5 misses the rule that a silent member stays an elector', async () => {
  wrap(configuration, 'electorsInMemory', (electors, view, plan, rest) =>
    electors(view, plan, { ...rest, forced: true }),
  );
  const stage = await lasting.coordinatorLostAfterSheddingPeer();
  expect(stage.broken()).toContainEqual(expect.stringMatching('^V5: '));
});

test.each([
  ['sync', 'voters', acknowledgeBeforeSync],
  ['storage', 'database', acknowledgeBeforeStorage],
])('random runs catch an acknowledgement before the %s', async (_, setting, takeOut) => {
  takeOut();
  let broken = [];
  // About one run in thirty shows it, and any change to the packets picks other runs.
  for (let seed = 1; seed <= 300 && broken.length === 0; seed++) {
    broken = (await randomRun(seed, { setting })).filter((line) => line.startsWith('R2: '));
  }
  expect(broken).not.toEqual([]);
});

test.each([
  {
    fault: 'a copy that undoes commits',
    setting: 'database',
    opening: 'shatter',
    putIn: () => wrap(Replica.prototype, 'restOf', () => undefined),
  },
  {
    fault: 'a replay that commits more than its member did',
    setting: 'voters',
    opening: 'handOutTwice',
    putIn() {
      const { restore } = Replica.prototype;
      vi.spyOn(Replica.prototype, 'restore').mockImplementation(function (record) {
        if (record[0] === 'image') this.commit(record[1].patch.from);
        restore.call(this, record);
      });
    },
  },
])('random runs catch $fault', async ({ setting, opening, putIn }) => {
  putIn();
  const first = OPENINGS.findIndex(({ name }) => name === opening);
  let broken = [];
  // As few as one run in forty shows it, and any change to the packets picks other runs.
  for (let round = 1; round <= 200 && broken.length === 0; round++) {
    broken = (await randomRun(first + round * OPENING_PERIOD, { setting })).filter((line) => line.startsWith('R2: '));
  }
  expect(broken).not.toEqual([]);
});
