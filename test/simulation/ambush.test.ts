// A sample of the ambushes. `npm run ambush` runs them all.
import { expect, test } from 'vitest';
import { DEEDS } from './ambush.ts';
import { attempt, nameOf, planNamed } from './ambush-set.ts';

async function replay(name: string) {
  const lines = [];
  const { next } = await attempt(planNamed(name), { log: (line) => lines.push(line) });
  return { log: lines.join('\n'), next };
}

const STEP = /(?<time>\S+) +(?<at>\d+): (?<member>\w) (?<step>\w+) (?<ballot>\w\|\d+)/g;
const stepsIn = (log: string) => [...log.matchAll(STEP)].map(({ groups }) => groups);

test('each deed can strike each member at each step that it takes, but once in a turn', async () => {
  const schedule = 'count/3/oldest-alone/1';
  const { log, next } = await replay(schedule);
  const steps = stepsIn(log);
  expect(new Set(steps.map(({ step }) => step)).size).toBe(6);
  const names = new Set(next().map(nameOf));
  for (const { time, member } of steps) {
    const first = steps.findIndex((other) => other.time === time && other.member === member);
    for (const deed of DEEDS) expect(names).toContain(`${schedule}/${first}.${member}.${deed}`);
  }
});

test('a strike that the set leaves out gives the same run as one that it has', async () => {
  const schedule = 'voters/3/youngest-alone/1';
  const { log, next } = await replay(schedule);
  const kept = next().map(nameOf);
  const steps = stepsIn(log)
    .filter(({ member }) => member === 'a')
    .slice(0, 6);
  const all = steps.flatMap(({ at }) => ['kill', 'kill.early'].map((deed) => `${schedule}/${at}.a.${deed}`));
  const runs = new Map();
  for (const name of all) runs.set(name, (await replay(name)).log);
  const runsKept = all.filter((name) => kept.includes(name)).map((name) => runs.get(name));
  expect(runsKept.length).toBeLessThan(all.length);
  expect(new Set(runsKept)).toEqual(new Set(runs.values()));
});

test('an early strike falls before the packets of its step, and any other after them', async () => {
  const stepsOf = async (name: string) =>
    stepsIn((await replay(name)).log).map(({ member, step, ballot }) => `${member} ${step} ${ballot}`);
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
