// The set of all ambushes, the ways to take a part of it, and the name of each.
import { Random } from '../../src/testing/random.ts';
import { Ambush, DEEDS, type Fall, type Opening, type Plan, type Strike } from './ambush.ts';
import { SETTINGS } from './deployment.ts';
import { SHAPES } from './shapes.ts';

export const SIZES = [3, 4, 5, 6, 7];

/** Each setting, size and shape, as a plan with no strike. */
export function schedules({ settings = SETTINGS, sizes = SIZES, shapes = Object.keys(SHAPES), seed = 1 } = {}): Plan[] {
  return sizes.flatMap((size) =>
    settings.flatMap((setting) => shapes.map((shape) => ({ setting, size, shape, seed, strikes: [] }))),
  );
}

/** Runs a plan. `next()` gives the plans with one more strike, at each later step. */
export async function attempt(plan: Plan, options?) {
  const ambush = new Ambush(plan, options);
  const broken = await ambush.judge();
  const next = () =>
    strikesIn(ambush.steps, plan.strikes.at(-1)?.at).map((strike) => ({ ...plan, strikes: [...plan.strikes, strike] }));
  return { broken, next, replay: `npm run ambush -- --replay ${nameOf(plan)}` };
}

/**
 * At each step: on the member that takes it, before its packets and after them; and where the proposer speaks to all,
 * on each of the others before they hear it. Of those that fall alike, as at two steps of one turn, it keeps the first.
 */
function strikesIn(steps: Opening[], after = -1): Strike[] {
  const strikes = new Map<string, Strike>();
  const add = (strike: Strike, fall: Fall | undefined) => {
    const key = fall && `${strike.victim} ${strike.deed} ${fall.moment} ${fall.held}`;
    if (key && !strikes.has(key)) strikes.set(key, strike);
  };
  for (const [at, { member, proposer, step, running, early, late }] of steps.entries()) {
    if (at <= after || running.length < 2) continue;
    const heardByAll = member === proposer && ['prepare', 'attempt', 'install'].includes(step);
    for (const victim of running.filter((name) => name === member || heardByAll)) {
      for (const deed of DEEDS) {
        add({ at, victim, deed, early: false }, late);
        // A farewell cannot overtake what was said before it.
        if (victim === member && deed !== 'leave') add({ at, victim, deed, early: true }, early);
      }
    }
  }
  return [...strikes.values()];
}

const singles = new WeakMap<Plan, Plan[]>();

/** The plans with one strike in this schedule. It is run once to find them. */
export async function singlesOf(plan: Plan) {
  if (!singles.has(plan)) singles.set(plan, (await attempt(plan)).next());
  return singles.get(plan);
}

/** The verdicts on one single strike at random, and on `pairs` second strikes after it. The seed and `draw` pick them. */
export async function sampledAmbush(plans: Plan[], { draw, pairs, seed }) {
  const random = new Random(draw * 2 ** 32 + seed);
  const plan = random.pick(plans);
  const first = await attempt(random.pick(await singlesOf(plan)) ?? plan);
  const [verdicts, seconds] = [[first], first.next()];
  // The ballots that the first strike sets off are the likeliest to be hurt by a second.
  const soon = () => seconds[Math.floor(random.next() ** 2 * seconds.length)];
  for (let left = seconds.length > 0 ? pairs : 0; left > 0; left--) verdicts.push(await attempt(soon()));
  return verdicts;
}

/** As in `seeds/4/halves/1/12.c.kill.early`. */
export function nameOf({ setting, size, shape, seed, strikes }: Plan) {
  const names = strikes.map(({ at, victim, deed, early }) => `${at}.${victim}.${deed}${early ? '.early' : ''}`);
  return [setting, size, shape, seed, ...names].join('/');
}

export function planNamed(name: string): Plan {
  const [setting, size, shape, seed, ...names] = name.trim().split('/');
  const strikes = names.map((strike) => {
    const [at, victim, deed, early] = strike.split('.');
    return { at: Number(at), victim, deed, early: early === 'early' };
  });
  const known = SETTINGS.includes(setting) && SIZES.includes(Number(size)) && Object.hasOwn(SHAPES, shape);
  if (!known || !strikes.every(({ at, deed }) => at >= 0 && DEEDS.includes(deed))) {
    throw new Error(`${name} is not the name of an ambush, such as seeds/4/halves/1/12.c.kill.early`);
  }
  return { setting, size: Number(size), shape, seed: Number(seed), strikes };
}
