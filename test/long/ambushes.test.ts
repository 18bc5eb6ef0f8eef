import { expect, test } from 'vitest';
import { sampledAmbush, schedules } from '../simulation/ambush-set.ts';
import { SETTINGS } from '../simulation/deployment.ts';

test.each(SETTINGS)('with %s, single strikes and pairs break no guarantee', async (setting) => {
  const plans = schedules({ settings: [setting], sizes: [3, 4] });
  for (let draw = 1; draw <= 5; draw++) {
    const verdicts = await sampledAmbush(plans, { draw, pairs: 1, seed: 1 });
    for (const { broken, replay } of verdicts) expect(broken, replay).toEqual([]);
  }
});
