// What sets off the ballots of an ambush. Each gets the members, oldest first. Cuts are healed some time later.
import type { Channel } from '../../src/index.ts';
import type { Run } from './run.ts';

const halves = (members: Channel[]) => [members.slice(0, members.length >> 1), members.slice(members.length >> 1)];

/** All reach the member at `index`, which is on neither side. */
function bridged({ sim }: Run, members: Channel[], index: number, sidesOf: (rest: Channel[]) => Channel[][]) {
  sim.partition(...sidesOf(members.toSpliced(index, 1)));
}

const oldestAlone = ([oldest, ...rest]: Channel[]) => [[oldest], rest];

export const SHAPES = {
  /** No link is cut: the oldest is killed, and starts again at once. */
  restart(run: Run, [oldest]: Channel[]) {
    run.crash(oldest, false);
    run.start(oldest.self.name);
  },
  /** The same with a registry so large that the successor copies it after the view change. */
  async 'restart-and-copy'(run: Run, members: Channel[]) {
    await run.sim.run(members[1].registry.put('ballast', Buffer.alloc(70_000)));
    SHAPES.restart(run, members);
  },
  /** The youngest loses power, and its successor cannot reach the oldest. */
  'restart-cut-off'(run: Run, members: Channel[]) {
    const [oldest, youngest] = [members[0], members.at(-1)];
    run.sim.partition([oldest], [youngest]);
    run.crash(youngest, true);
    run.start(youngest.self.name);
  },
  'oldest-alone': ({ sim }: Run, members: Channel[]) => sim.partition(...oldestAlone(members)),
  'youngest-alone': ({ sim }: Run, members: Channel[]) => sim.partition(members.slice(0, -1), members.slice(-1)),
  halves: ({ sim }: Run, members: Channel[]) => sim.partition(...halves(members)),
  'oldest-reaches-second': (run: Run, members: Channel[]) => bridged(run, members, 1, oldestAlone),
  'oldest-reaches-third': (run: Run, members: Channel[]) => bridged(run, members, 2, oldestAlone),
  'halves-bridged': (run: Run, members: Channel[]) => bridged(run, members, members.length >> 1, halves),
  'oldest-misses-second': ({ sim }: Run, [a, b]: Channel[]) => sim.partition([a], [b]),
  'second-misses-third': ({ sim }: Run, [, b, c]: Channel[]) => sim.partition([b], [c]),
  'oldest-deaf': ({ sim }: Run, [oldest, ...rest]: Channel[]) => sim.block(rest, [oldest]),
  'oldest-mute': ({ sim }: Run, [oldest, ...rest]: Channel[]) => sim.block([oldest], rest),
  /** It wakes in its old view, and reaches only the youngest. */
  'oldest-asleep'(run: Run, members: Channel[]) {
    run.sim.pause(members[0], 1.5 * members[0].failureTimeoutMs);
    bridged(run, members, members.length - 1, oldestAlone);
  },
};
