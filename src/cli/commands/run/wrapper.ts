import { isatty } from 'node:tty';
import { safe } from '../../output.ts';
import { Execution, type Right } from './execution.ts';
import { OTHER_SIGNALS, type Outcome, type Program, STOP_SIGNALS } from './messages.ts';

/** Stands for the program towards whoever started the command: it takes the signals, and gives the exit code. */
export class Wrapper {
  readonly name: string;
  readonly #program: Program;
  readonly #json: boolean;
  readonly #finishing = new AbortController();
  /** Fires when the command is to end. No process of the program is left by then. */
  readonly finished: AbortSignal = this.#finishing.signal;
  #execution: Execution | undefined;
  #stopping = false;

  constructor(name: string, program: Program, json: boolean) {
    this.name = name;
    this.#program = program;
    this.#json = json;
    // Opening a pipe makes it non-blocking, for the program too. Starting a program undoes that, so this comes first.
    process.stderr.on('error', () => {});
    // From a terminal, SIGHUP means that it has closed. Otherwise it is the usual request to reload.
    const stops = isatty(0) ? [...STOP_SIGNALS, 'SIGHUP'] : STOP_SIGNALS;
    for (const signal of [...STOP_SIGNALS, ...OTHER_SIGNALS]) {
      process.on(signal, () => (stops.includes(signal) ? this.#stop(signal) : this.#execution?.signal(signal)));
    }
  }

  /** Runs the program until all its processes are gone. Undefined if that has finished the command. */
  async run(right: Right, token: number, variables: NodeJS.ProcessEnv = {}): Promise<Outcome | undefined> {
    if (this.finished.aborted || right.signal.aborted) return undefined;
    const { file, env } = this.#program;
    this.say('starting', `starts here with token ${token}`, { token });
    const program = { ...this.#program, env: { ...env, ...variables, COTERIE_TOKEN: `${token}` } };
    this.#execution = new Execution(program, right);
    const outcome = await this.#execution.ended;
    this.#execution = undefined;

    const { code } = outcome;
    if (outcome.type === 'unstartable') this.say('failed', `cannot start ${file}: ${outcome.why}`, { code });
    else if (outcome.type === 'cut-short') this.say('stopped', `was stopped, as ${outcome.why}`, { code });
    else if (right.signal.aborted) this.say('stopped', `was stopped. ${right.signal.reason.message}`, { code });
    else this.say('exited', `exited with code ${code}`, { code });
    if (!this.#stopping && outcome.type !== 'unstartable') return outcome;
    this.finish(code);
    return undefined;
  }

  finish(code: number): void {
    if (this.finished.aborted) return;
    process.exitCode = code;
    this.#finishing.abort();
  }

  /** On stderr, as stdout is the program's. */
  say(event: string, text: string, fields: object = {}): void {
    const message = `${this.name} ${text}`;
    const line = this.#json ? JSON.stringify({ event, name: this.name, ...fields, message }) : `coterie: ${message}`;
    process.stderr.write(`${safe(line)}\n`);
  }

  #stop(signal: NodeJS.Signals): void {
    this.#stopping = true;
    if (this.#execution) this.#execution.stop(signal);
    else this.finish(0);
  }
}
