// Steps that the schedules with rival foundings share.
import { LAN } from '../support/cluster.ts';
import { type Stage, TIMEOUT_MS } from '../support/stage.ts';

export const KUBERNETES = { ...LAN, quorum: 'kubernetes' } as const;

/** Lets packets pass only within the sides that the result was last given. `'a>b'` opens one direction. */
export function wire({ sim }: Stage, ...initial: string[]) {
  let sides = initial;
  const joins = (side, from, to) =>
    side.includes('>') ? side === `${from}>${to}` : side.includes(from) && side.includes(to);
  sim.intercept(({ from, to }) => sides.some((side) => joins(side, from, to)));
  return (...next: string[]) => {
    sides = next;
  };
}

/** Strikes in the middle of the first step with these fields. */
export async function atStep({ sim, probe }: Stage, fields: object, strike: () => void) {
  let struck = false;
  probe.onStep = (step) => {
    if (struck || Object.entries(fields).some(([key, value]) => step[key] !== value)) return;
    struck = true;
    strike();
  };
  await sim.until(() => struck);
}

/** Of two primary views, the higher id leads a merge. */
export async function raiseViewId({ sim, probe }: Stage, coordinator, id: number) {
  while (coordinator.view.id < id) {
    probe.reconsider(coordinator.self.name);
    await sim.advance(10);
  }
}

export const record = (id, members, stamp, builtOn = []) => ({
  id,
  members: [...members].map((name) => ({ id: name, address: name })),
  builtOn,
  configuration: { founding: { id: `${stamp}`, stamp }, minimum: 1, backingMs: 0, carryMs: 0 },
});

/** The running founding loses the arbiter, and its lease is deleted. The next has a lower stamp if its clock is behind. */
export async function deleteLease({ sim }: Stage, reachedBy: string) {
  sim.arbiter.reachedBy = (name) => reachedBy.includes(name);
  await sim.advance(10 * TIMEOUT_MS);
  sim.deleteLeases();
}

/** Starts these one after another. The first founds, with a clock that is an hour ahead. */
export async function foundAhead(stage: Stage, names: string) {
  const members = [];
  for (const name of names) {
    members.push(stage.start(name));
    if (members.length === 1) stage.sim.skew(members[0], 3_600_000);
    await stage.untilPrimary(...members);
  }
  return members;
}
