// One member of a case. It takes the steps that main.ts names, and answers with its longest turns.
import { Channel } from 'coterie';
import { CASES, type Steps } from './cases.ts';
import { watchTurns } from './meter.ts';

const [name, caseName = ''] = process.argv.slice(2);
const channel = new Channel({ name, ...CASES[caseName]?.options });
const steps: Steps = {
  connect: () => channel.connect('turns').then(() => channel.ready()),
  close: () => channel.close(),
  ...CASES[caseName]?.steps(channel),
};

process.on('message', async (step: string) => {
  const stop = watchTurns();
  await steps[step]?.();
  process.send?.(await stop());
});
process.on('disconnect', () => process.exit());
process.send?.('ready');
