// examples/deploy/app.js, on test hosts.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { expect, onTestFailed, onTestFinished } from 'vitest';
import { Network } from '../../support/hosts.js';

const pathOf = (name: string) => fileURLToPath(new URL(`../../../examples/deploy/${name}`, import.meta.url));

export const readRecipe = (name: string) => readFileSync(pathOf(name), 'utf8');

export async function testHosts(count: number) {
  const network = await Network.create(count);
  onTestFinished(() => network.close());
  return network;
}

export class App {
  readonly lines: string[] = [];
  readonly host;
  readonly #child;

  /** `wrapper` is a command that ends by running its arguments. */
  constructor(host, env: Record<string, string>, wrapper = ['env']) {
    const [command, ...args] = [...wrapper, process.execPath, pathOf('app.js')];
    this.host = host;
    onTestFailed(() => console.log(host.address, this.lines));
    this.#child = host.spawn(command, args, {
      env: { PATH: process.env.PATH, COTERIE_FAILURE_TIMEOUT_MS: '8000', ...env },
    });
    for (const stream of [this.#child.stdout, this.#child.stderr]) {
      createInterface(stream).on('line', (line) => this.lines.push(line));
    }
  }

  last(start: string) {
    return this.lines.findLast((line) => line.startsWith(start)) ?? '';
  }

  get runsMailer() {
    return this.last('mailer').includes('started');
  }

  get token() {
    return Number(this.last('mailer started').split(' ').at(-1));
  }

  async stop(signal: NodeJS.Signals) {
    this.#child.kill(signal);
    return (await once(this.#child, 'close'))[0];
  }
}

/** Waits until they are all in one view, and exactly one runs the mailer. Returns that one. */
export async function settled(apps: App[]) {
  const state = () => ({
    views: [...new Set(apps.map((app) => app.last('view').split(', after')[0]))],
    mailers: apps.filter((app) => app.runsMailer).length,
  });
  await expect.poll(state).toEqual({ views: [expect.stringContaining(`(${apps.length})`)], mailers: 1 });
  return apps.find((app) => app.runsMailer);
}
