// examples/deploy/app.js, on test hosts.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { expect, onTestFailed, onTestFinished } from 'vitest';
import { Network } from '../../support/hosts.js';

const pathOf = (name: string) => fileURLToPath(new URL(`../../../examples/deploy/${name}`, import.meta.url));

export const COTERIE = pathOf('../../dist/src/cli/main.js');

export const readRecipe = (name: string) => readFileSync(pathOf(name), 'utf8');

export async function testHosts(count: number) {
  const network = await Network.create(count);
  onTestFinished(() => network.close());
  return network;
}

/** Runs the command on a test host, for the recipes' cluster. Returns its output, and rejects unless it succeeds. */
export function coterieOn(host, args: string[], env: Record<string, string>, wrapper: string[] = []) {
  const variables = Object.entries(env).map((entry) => entry.join('='));
  return host.run('env', [...variables, ...wrapper, process.execPath, COTERIE, ...args, '--cluster', 'orders']);
}

export class App {
  readonly lines: string[] = [];
  readonly host;
  readonly #child;

  /** `wrapper` is a command that ends by running its arguments. */
  constructor(host, env: Record<string, string>, wrapper = ['env'], program = [pathOf('app.js')]) {
    const [command, ...args] = [...wrapper, process.execPath, ...program];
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

  /** The numbers that its mailers have taken from the counter. */
  get batches() {
    return this.lines.flatMap((line) => /^mailer started on batch (\d+)/.exec(line)?.[1] ?? []).map(Number);
  }

  /** Probes it as the kubelet would. Returns the status, or 0 if nothing answers. */
  async get({ path, port }) {
    const script = `exec 3<>/dev/tcp/${this.host.address}/${port} && printf 'GET ${path} HTTP/1.0\\r\\n\\r\\n' >&3 && cat <&3`;
    return Number((await this.host.run('bash', ['-c', script]).catch(() => ' 0')).split(' ')[1]);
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
