// What every driver does. The harness writes one command a line, as words, and reads one JSON event a line.
import { createInterface } from 'node:readline';

// Events carry their own time, so they can wait: the harness must not wake and take a core during a view change.
const REPORT_DELAY_MS = 20;

/** Milliseconds on the monotonic clock, which all processes of a machine share. */
export const now = () => Number(process.hrtime.bigint()) / 1e6;

export function report(event, fields) {
  const at = now();
  setTimeout(() => process.stdout.write(`${JSON.stringify({ event, at, ...fields })}\n`), REPORT_DELAY_MS);
}

/** Answers each command with a `done` event, until the harness closes the pipe. */
export async function serve(commands) {
  const lines = createInterface({ input: process.stdin }).on('close', () => process.exit());
  report('started');
  for await (const line of lines) {
    const [command, ...words] = line.split(' ');
    const numbers = words.map(Number);
    const startedAt = now();
    const result = await commands[command](...numbers);
    report('done', { startedAt, result });
  }
}

/** Times `count` calls, one after the other, in microseconds. */
export async function timeEach(count, call) {
  const times = [];
  while (times.length < count) {
    const startedAt = performance.now();
    await call();
    times.push((performance.now() - startedAt) * 1000);
  }
  return times;
}
