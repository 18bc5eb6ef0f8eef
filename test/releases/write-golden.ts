// Adds the kinds of frame and message that the golden packets lack: npx tsx test/releases/write-golden.ts
// What a release has shipped with is never written again, since later releases must talk to that one.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { randomRun } from '../simulation/random-run.ts';
import { converse, frameFromJson, GOLDEN_FILE, seal, Traffic, toText } from './golden.ts';

/** Enough for the rare kinds to occur. */
const SEEDS = 200;

const golden = existsSync(GOLDEN_FILE) ? JSON.parse(readFileSync(GOLDEN_FILE, 'utf8')) : { frames: {}, messages: {} };
const traffic = new Traffic();
const entries = await converse(traffic);
golden.log ??= { batches: traffic.messages.get('registry batch').map(toText), entries };
for (let seed = 1; seed <= SEEDS; seed++) await randomRun(seed, { stack: traffic.stack });

const shortest = (samples, sizeOf) => samples.reduce((a, b) => (sizeOf(b) < sizeOf(a) ? b : a));
for (const [type, samples] of traffic.frames) {
  const frame =
    JSON.stringify(samples[0]).length < 2000 ? samples[0] : shortest(samples, (one) => JSON.stringify(one).length);
  golden.frames[type] ??= { frame, packets: seal(frameFromJson(frame)).map(toText) };
}
for (const [kind, samples] of traffic.messages) {
  golden.messages[kind] ??= toText(samples[0].length < 2000 ? samples[0] : shortest(samples, ({ length }) => length));
}
writeFileSync(GOLDEN_FILE, `${JSON.stringify(golden, undefined, 2)}\n`);
console.log([...Object.keys(golden.frames), ...Object.keys(golden.messages)].join(', '));
