// Schedules under `quorum: n` with unequal time-outs, in which a lease could outlast the wait of new processes to settle.
import { expect, test } from 'vitest';
import { LAN } from '../support/cluster.ts';
import { Stage, TIMEOUT_MS } from '../support/stage.ts';
import { wire } from './rival-steps.ts';

const LONG = { failureTimeoutMs: 5 * TIMEOUT_MS };

test('new processes settle by the time-out of a coordinator that took over from one with a longer', async () => {
  const stage = new Stage({ ...LAN, quorum: 2 });
  const { sim } = stage;
  const [b, c] = await stage.cluster('bc');
  const a = stage.start('a', LONG);
  await stage.untilPrimary(a, b, c);
  // Each rejoins as the youngest, so a comes to coordinate.
  for (const senior of [b, c]) {
    const rest = [a, b, c].filter((member) => member !== senior);
    stage.split([senior], rest);
    await stage.untilPrimary(...rest);
    sim.heal();
    await stage.untilPrimary(a, b, c);
  }
  await sim.advance(TIMEOUT_MS);
  await sim.run(a.close());
  await stage.untilPrimary(b, c);
  await stage.contend(b);

  wire(stage, 'cd');
  stage.crash(c, { silent: true });
  const founders = [stage.start('c'), stage.start('d')];
  await stage.untilPrimary(...founders);
  await stage.contend(...founders);
  expect([stage.unsafe(), stage.holder]).toEqual([[], 'c']);
});

test('a new process settles by its own time-out, under a proposer that has missed a raise of it', async () => {
  const stage = new Stage({ ...LAN, quorum: 2 });
  const connect = wire(stage, 'nac');
  const [n, ...others] = await stage.cluster('nac');
  connect('ac');
  for (const other of others) stage.crash(other, { silent: true });
  const [a, c] = [stage.start('a', LONG), stage.start('c', LONG)];
  await stage.untilPrimary(a, c);
  await stage.contend(a);

  connect('nc');
  stage.crash(c, { silent: true });
  await stage.untilPrimary(n, stage.start('c', LONG));
  await stage.contend(n);
  expect([stage.unsafe(), stage.holder]).toEqual([[], 'n']);
});
