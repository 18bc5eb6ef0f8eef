// What the two commands share. A batch is a range of numbered items, which are dealt out in order to some processes. So
// what it has covered when it stops is a range too, and a later batch can go on from there.
import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { type Command, InvalidArgumentError } from 'commander';

const MAX_FAILURES = 20;
/** A run's garbage is short-lived, and the code for a rare fault should not have to be compiled again. */
export const ENGINE_FLAGS = ['--min-semi-space-size=32', '--max-semi-space-size=32', '--no-flush-bytecode'];
/** Each call that gives up makes an error, whose trace nobody reads. A run that is replayed alone has them. */
const NO_TRACES = '--stack-trace-limit=0';

export interface Verdict {
  broken: string[];
  replay: string;
}

export interface Batch {
  /** What the items are called, in the plural. */
  noun: string;
  from: number;
  last: number;
  jobs?: number;
  seconds?: number;
  verdictsOn(item: number): Promise<Verdict[]>;
}

export function whole(text: string) {
  const number = Number(text.replaceAll(/[_,\s]/g, ''));
  if (!Number.isSafeInteger(number) || number < 0) throw new InvalidArgumentError('It takes a whole number.');
  return number;
}

export function positive(text: string) {
  if (whole(text) < 1) throw new InvalidArgumentError('It takes a whole number from 1 up.');
  return whole(text);
}

export const withBatchFlags = (command: Command) =>
  command
    .option('--jobs <count>', 'spread the runs over this many processes', positive, 1)
    .option('--seconds <count>', 'begin nothing new after this time', positive);

/** For a run that is replayed alone, in this process, where a debugger can follow it. */
export function showOne(verdict: Verdict) {
  report(verdict);
  if (verdict.broken.length === 0) console.log('\nPassed');
}

function report({ broken, replay }: Verdict) {
  if (broken.length === 0) return;
  console.log(`\n${replay}\n  ${broken.join('\n  ')}`);
  process.exitCode = 1;
}

/** Each process runs the same command. The first deals out the items, and the others judge them. */
export async function runBatch(batch: Batch) {
  if (!process.send) return deal(batch);
  process.on('message', async (item: number) => {
    const verdicts = (await batch.verdictsOn(item)).map(({ broken, replay }) => ({ broken, replay }));
    if (process.connected) process.send(verdicts);
  });
  process.send([]);
}

/** Ends when the items or the seconds are used up, too many runs have failed, or a signal comes. */
async function deal({ noun, from, last, jobs = 1, seconds = Infinity }: Batch) {
  let [next, passed, failed, shownAt] = [from, 0, 0, 0];
  const unfinished = new Set<number>();
  const tally = () => `${passed} passed, ${failed} failed, in ${Math.round(process.uptime())} s`;

  async function keepBusy(worker: ChildProcess) {
    await once(worker, 'message');
    while (next <= last && failed < MAX_FAILURES && process.uptime() < seconds) {
      const item = next++;
      unfinished.add(item);
      worker.send(item);
      const [verdicts] = await once(worker, 'message');
      unfinished.delete(item);
      for (const verdict of verdicts) {
        report(verdict);
        if (verdict.broken.length > 0) failed++;
        else passed++;
      }
      if (process.uptime() - shownAt < (process.stderr.isTTY ? 0.2 : 10)) continue;
      shownAt = process.uptime();
      process.stderr.write(process.stderr.isTTY ? `\r${tally()}` : `${tally()}\n`);
    }
  }

  const execArgv = [...ENGINE_FLAGS, NO_TRACES, ...process.execArgv];
  const workers = Array.from({ length: jobs }, () => fork(process.argv[1], process.argv.slice(2), { execArgv }));
  const cutShort = await Promise.race([
    Promise.all(workers.map(keepBusy)).then(() => undefined),
    ...['SIGINT', 'SIGTERM'].map((signal) => once(process, signal).then(() => `Stopped by ${signal}`)),
    ...workers.map((worker) => once(worker, 'exit').then(([code, signal]) => `A process ended (${signal ?? code})`)),
  ]);
  for (const worker of workers) {
    if (cutShort) worker.kill();
    else worker.disconnect();
  }

  const resumeAt = Math.min(next, ...unfinished);
  console.log(`\n${cutShort ? `${cutShort}. ` : ''}${tally()}`);
  console.log(resumeAt > from ? `Covered ${noun} ${from} to ${resumeAt - 1}` : `Covered no ${noun}`);
  if (resumeAt <= last) console.log(`For the rest: --from ${resumeAt} --to ${last}`);
  if (cutShort) process.exitCode = 1;
}
