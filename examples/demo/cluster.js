// The processes of the demo, and what they report. None outlives it.
import { fork } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { constants, tmpdir } from 'node:os';
import { join } from 'node:path';

export const nowMs = () => Number(process.hrtime.bigint()) / 1e6;

export class Cluster extends EventEmitter {
  events = [];
  #running = new Map();
  #children = [];
  // A folder of its own gives it a secret of its own, so it meets no other cluster.
  #home = mkdtempSync(join(tmpdir(), 'coterie-demo-'));

  constructor() {
    super();
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'])
      process.on(signal, () => this.exit(128 + constants.signals[signal]));
  }

  get names() {
    return [...this.#running.keys()];
  }

  start(name) {
    // Of the user's settings, only the failure time-out applies here.
    const applies = ([key]) => !key.startsWith('COTERIE_') || key === 'COTERIE_FAILURE_TIMEOUT_MS';
    const env = { ...Object.fromEntries(Object.entries(process.env).filter(applies)), COTERIE_HOME: this.#home };
    const child = fork(new URL('member.js', import.meta.url), [name, this.#home], { env });
    this.#running.set(name, child);
    this.#children.push({ child, exited: once(child, 'exit') });
    child.on('message', (event) => {
      this.events.push({ ...event, name });
      this.emit('event', this.events.at(-1));
    });
    child.on('exit', (code) => code && this.fail(`${name} ended with the code ${code}`));
    return child.pid;
  }

  /** Returns the time at which it did. */
  stop(name, how) {
    const child = this.#running.get(name);
    this.#running.delete(name);
    const atMs = nowMs();
    if (how === 'kill') child.kill('SIGKILL');
    else child.send('leave');
    return atMs;
  }

  /** Resolves to the first `count` events since `sinceMs` that match. */
  async wait(sinceMs, count, matches) {
    for (;;) {
      const found = this.events.filter((event) => event.atMs >= sinceMs && matches(event));
      if (found.length >= count) return found.slice(0, count);
      await once(this, 'event');
    }
  }

  fail(why) {
    console.error(`The demo failed: ${why}`);
    return this.exit(1);
  }

  async exit(code) {
    // With no more events, the script that waits for them goes no further.
    for (const { child } of this.#children) child.removeAllListeners('message');
    for (const { child } of this.#children) child.kill('SIGKILL');
    await Promise.all(this.#children.map(({ exited }) => exited));
    rmSync(this.#home, { recursive: true, force: true });
    process.exit(code);
  }
}
