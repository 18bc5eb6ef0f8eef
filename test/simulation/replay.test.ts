import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { Layer } from '../../src/index.ts';
import { SETTINGS } from './deployment.ts';
import { randomRun } from './random-run.ts';

/** The log of a run, and a digest of every packet with its time of arrival. */
async function trace(seed: number, setting) {
  const [lines, digest] = [[], createHash('sha256')];
  class Digest extends Layer {
    up(event) {
      digest.update(`${this.context.self.id} ${this.context.now()}`).update(event.packet);
      super.up(event);
    }
  }
  await randomRun(seed, { setting, log: (line) => lines.push(line), stack: (layers) => [Digest, ...layers] });
  return { lines, packets: digest.digest('hex') };
}

test.each(SETTINGS)('one seed gives one run with %s, to the last packet, whatever ran before it', async (setting) => {
  const first = await trace(7, setting);
  const other = await trace(8, setting);
  expect(await trace(7, setting)).toEqual(first);
  expect(other.packets).not.toBe(first.packets);
});
