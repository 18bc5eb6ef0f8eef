/** Numbers that stand for a writer or a trail stay below this, so that the sums stay exact. */
export const ID_RANGE = 2 ** 47;
const MAX_WRITERS = 4096;

/** What replicas compare, to tell whether they hold the same state and if not, whose goes on. */
export interface Standing {
  /** A hash of the state's founding, and of every update since, in order. */
  readonly trail: number;
  readonly updates: number;
  /** The last primary view in which this was the state of all. Ids are in order only within a founding. */
  readonly foundingStamp: number;
  readonly primaryView: number;
}

/** The best first. A state that never had an update does not displace one that had. */
export function byStanding(a: Standing, b: Standing): number {
  return (
    Math.sign(b.updates) - Math.sign(a.updates) ||
    b.foundingStamp - a.foundingStamp ||
    b.primaryView - a.primaryView ||
    b.updates - a.updates ||
    b.trail - a.trail
  );
}

/** What a replica knows about the user's state. It travels with each snapshot. */
export interface History {
  now: Standing;
  /** As the view began: a moment that all members share, while updates go on. */
  atView: Standing;
  /** The last update of each recent writer, the longest silent first. */
  readonly writers: Map<number, number>;
}

export function foundHistory(trail: number): History {
  const standing = { trail, updates: 0, foundingStamp: 0, primaryView: -1 };
  return { now: standing, atView: standing, writers: new Map() };
}

/** Counts an update, unless it is one that its writer, cut off before it saw it delivered, has sent again. */
export function admit(history: History, writer: number, serial: number): boolean {
  const { writers, now } = history;
  if (serial <= (writers.get(writer) ?? 0)) return false;
  writers.delete(writer);
  writers.set(writer, serial);
  if (writers.size > MAX_WRITERS) writers.delete(writers.keys().next().value as number);
  history.now = { ...now, trail: (31 * now.trail + writer + serial) % ID_RANGE, updates: now.updates + 1 };
  return true;
}
