// @ts-check
// The drivers are plain JavaScript, so that no loader adds to the time and memory that they measure.
// What every driver does. The harness writes one command a line, as words, and reads one JSON event a line.
import { createInterface } from 'node:readline';

// Events carry their own time, so they can wait: the harness must not wake and take a core during a view change.
const REPORT_DELAY_MS = 20;

/** Milliseconds on the monotonic clock, which all processes of a machine share. */
export const now = () => Number(process.hrtime.bigint()) / 1e6;

/** @param {string} event @param {object} [fields] */
export function report(event, fields) {
  const at = now();
  setTimeout(() => process.stdout.write(`${JSON.stringify({ event, at, ...fields })}\n`), REPORT_DELAY_MS);
}

/**
 * Answers each command with a `done` event, until the harness closes the pipe.
 * @param {Record<string, (...numbers: number[]) => unknown>} commands
 */
export async function serve(commands) {
  const lines = createInterface({ input: process.stdin }).on('close', () => process.exit());
  report('started');
  for await (const line of lines) {
    const [command = '', ...words] = line.split(' ');
    const numbers = words.map(Number);
    const startedAt = now();
    const run = commands[command];
    if (!run) throw new Error(`This driver has no command ${command}`);
    const result = await run(...numbers);
    report('done', { startedAt, result });
  }
}

/**
 * Times `count` calls, one after the other, in microseconds.
 * @param {number} count @param {() => Promise<unknown>} call
 */
export async function timeEach(count, call) {
  const times = [];
  while (times.length < count) {
    const startedAt = performance.now();
    await call();
    times.push((performance.now() - startedAt) * 1000);
  }
  return times;
}
