// A rule that no test misses is not tested. Each is taken out in turn, and the checkers must notice.
import { afterEach, describe, expect, test, vi } from 'vitest';
import { Backings } from '../../protocols/primary/backings.ts';
import { PrimaryHistory } from '../../protocols/primary/history.ts';
import { Leases } from '../../protocols/primary/leases.ts';
import { Primary } from '../../protocols/primary/primary.ts';
import { Requests } from '../../protocols/registry/requests.ts';
import * as schedules from '../scenarios/schedules.ts';

afterEach(() => void vi.restoreAllMocks());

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
        const valid = vi.spyOn(Leases.prototype, 'valid', 'get').mockReturnValue(true);
        onDeparted.apply(this, departure);
        valid.mockRestore();
      });
    },
  },
  {
    rule: 'resending only after the opening batch',
    guarantee: 'R1',
    schedule: schedules.coordinatorDiesBeforeCommit,
    takeOut: () => vi.spyOn(Requests.prototype, 'inDoubt', 'get').mockReturnValue(false),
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
