// What the two commands share: flags that take numbers, and a loop that shows its progress.
import { InvalidArgumentError } from 'commander';

const MAX_FAILURES = 20;

export function whole(text: string) {
  const number = Number(text.replaceAll(/[_,\s]/g, ''));
  if (!Number.isSafeInteger(number) || number < 0) throw new InvalidArgumentError('It takes a whole number.');
  return number;
}

/** Takes verdicts until there are no more, too many have failed, or `seconds` of CPU time are used. */
export async function runBatch(verdicts: AsyncIterable<{ broken: string[]; replay: string }>, seconds = Infinity) {
  let [done, failed, shownAt] = [0, 0, 0];
  const used = () => (process.cpuUsage().user + process.cpuUsage().system) / 1e6;
  const tally = () => `${done - failed} passed, ${failed} failed, in ${Math.round(used())} s of CPU time`;
  for await (const { broken, replay } of verdicts) {
    done++;
    if (broken.length > 0) {
      failed++;
      console.log(`\n${replay}\n  ${broken.join('\n  ')}`);
    }
    if (failed >= MAX_FAILURES || used() >= seconds) break;
    if (used() - shownAt < (process.stderr.isTTY ? 0.2 : 10)) continue;
    shownAt = used();
    process.stderr.write(process.stderr.isTTY ? `\r${tally()}` : `${tally()}\n`);
  }
  console.log(`\n${tally()}`);
  process.exitCode = failed > 0 ? 1 : 0;
}
