import { hasCode } from '../common/errors.ts';

export const EXIT = { fine: 0, failed: 1, usage: 2, notPrimary: 3, noAnswer: 4 } as const;

export function exitCodeOf(error: unknown): number {
  if (hasCode(error, 'NO_ANSWER')) return EXIT.noAnswer;
  if (hasCode(error, 'NOT_PRIMARY', 'NOT_MASTER')) return EXIT.notPrimary;
  return hasCode(error, 'INVALID_ARGUMENT', 'INVALID_OPTION') ? EXIT.usage : EXIT.failed;
}

/** Fires on Ctrl-C or SIGTERM, for commands that run until they are stopped. */
export function untilStopped(): AbortSignal {
  const stopped = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => stopped.abort());
  return stopped.signal;
}
