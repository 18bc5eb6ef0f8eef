// The command `coterie` for tests: in a process of its own, or in this one, which is some twenty times cheaper.
import { fileURLToPath } from 'node:url';
import { vi } from 'vitest';
import { runCommand } from '../../src/cli/program.ts';
import { startNode } from './processes.ts';

const resultOf = (args: string[], code, stdout: string, stderr: string) => ({
  code,
  json: args.includes('--json') && stdout ? JSON.parse(stdout.split('\n')[0]) : undefined,
  stdout,
  stderr,
});

export function commandAt(bin: string) {
  const start = (args: string[], env = {}, options = {}) => startNode([bin, ...args], env, options);
  return {
    bin,
    /** Starts `coterie` with these arguments, as `startNode` does. */
    start,
    /** Runs `coterie` to its end. `json` is its output, if that was asked for. */
    async run(args: string[], env = {}) {
      const { child, lines, errors, exited } = start(args, env);
      child.stdin.end();
      return resultOf(args, await exited, lines.join('\n'), errors.join('\n'));
    },
  };
}

async function callAlone(args: string[], env: object) {
  const before = process.env;
  const output = { stdout: '', stderr: '' };
  const spies = Object.keys(output).map((stream) =>
    vi.spyOn(process[stream], 'write').mockImplementation((text) => {
      output[stream] += text;
      return true;
    }),
  );
  process.env = { ...before, ...env };
  try {
    await runCommand(args);
    return resultOf(args, process.exitCode ?? 0, output.stdout.replace(/\n$/, ''), output.stderr.replace(/\n$/, ''));
  } finally {
    process.env = before;
    process.exitCode = undefined;
    for (const spy of spies) spy.mockRestore();
  }
}

let lastCall: Promise<unknown> = Promise.resolve();

/** The command of the last build. */
export const coterie = {
  ...commandAt(fileURLToPath(new URL('../../dist/src/cli/main.js', import.meta.url))),
  /**
   * As `run`, in this process, for a command that needs no input, signal or child. Calls take turns, since each has the
   * environment, the output and the exit code to itself.
   */
  call(args: string[], env = {}) {
    const result = lastCall.then(() => callAlone(args, env));
    lastCall = result.catch(() => {});
    return result;
  },
};
