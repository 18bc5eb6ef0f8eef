// A sample of the ambushes. `npm run ambush` runs them all.
import { expect, test } from 'vitest';
import { DEEDS } from './ambush.ts';
import { attempt, nameOf, planNamed, sampledAmbush, schedules } from './ambush-set.ts';
import { SETTINGS } from './deployment.ts';

test.each(SETTINGS)('with %s, single strikes and pairs break no guarantee', async (setting) => {
  const plans = schedules({ settings: [setting], sizes: [3, 4] });
  for (let draw = 1; draw <= 5; draw++) {
    const verdicts = await sampledAmbush(plans, { draw, pairs: 1, seed: 1 });
    for (const { broken, replay } of verdicts) expect(broken, replay).toEqual([]);
  }
});

test('each deed can strike each member at each step that it takes', async () => {
  const lines = [];
  const { next } = await attempt(planNamed('count/3/oldest-alone/1'), { log: (line) => lines.push(line) });
  const steps = lines.flatMap((line) => /(\d+): (\w) (\w+) \w\|/.exec(line)?.slice(1, 4).join(' ') ?? []);
  expect(new Set(steps.map((step) => step.split(' ')[2])).size).toBe(6);
  const names = new Set(next.map(nameOf));
  for (const [at, member] of steps.map((step) => step.split(' '))) {
    for (const deed of [...DEEDS, 'kill.early'])
      expect(names).toContain(`count/3/oldest-alone/1/${at}.${member}.${deed}`);
  }
});

test('an early strike falls before the packets of its step, and any other after them', async () => {
  const stepsOf = async (name: string) => {
    const lines = [];
    await attempt(planNamed(name), { log: (line) => lines.push(line) });
    return lines.flatMap((line) => /\d+: (\w \w+ \w\|\d+)/.exec(line)?.[1] ?? []);
  };
  const schedule = 'voters/3/youngest-alone/1';
  const steps = await stepsOf(schedule);
  const at = steps.findIndex((step) => step.startsWith('b record a'));
  const installed = steps[at].replace('b record', 'a install');
  expect(await stepsOf(`${schedule}/${at}.b.power`)).toContain(installed);
  expect(await stepsOf(`${schedule}/${at}.b.power.early`)).not.toContain(installed);
});

test('a mistyped name is refused', () => {
  expect(() => planNamed('seeds/4/halves/1/12.c.kil')).toThrow('is not the name of an ambush');
});
