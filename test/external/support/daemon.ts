import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdtemp } from 'node:fs/promises';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';

const execute = promisify(execFile);
const START_PATIENCE_MS = 100_000;
// PostgreSQL and PgBouncer refuse to run as root.
const isRoot = process.getuid?.() === 0;
const UNPRIVILEGED = isRoot ? ['--reuid=nobody', '--regid=nogroup', '--clear-groups'] : [];

export function needs(path: string, debianPackage: string): string {
  if (!existsSync(path)) throw new Error(`These tests need a real server: apt-get install ${debianPackage}`);
  return path;
}

/** A temporary folder in which a server may write. */
export async function serverFolder(name: string): Promise<string> {
  const folder = await mkdtemp(join(tmpdir(), `coterie-${name}-`));
  if (isRoot) await execute('chown', ['nobody:nogroup', folder]);
  return folder;
}

/** Runs a command to its end, as the servers' user. */
export async function runTool(folder: string, ...command: string[]): Promise<void> {
  await execute('setpriv', [...UNPRIVILEGED, ...command], { cwd: folder });
}

const handedOut = new Set<number>();

/** From below the kernel's own range, so that no client's socket takes the port while its server restarts. */
export async function freePort(): Promise<number> {
  for (let tries = 0; tries < 100; tries++) {
    const server = createServer().listen(10_000 + Math.floor(Math.random() * 20_000), '127.0.0.1');
    if (!(await once(server, 'listening').catch(() => false))) continue;
    const { port } = server.address() as AddressInfo;
    await once(server.close(), 'close');
    if (handedOut.has(port)) continue;
    handedOut.add(port);
    return port;
  }
  throw new Error('No free port');
}

/** A server in the foreground. The kernel kills it if the test's process dies first. */
export class Daemon {
  readonly #child: ChildProcess;
  readonly #exited: Promise<unknown>;
  #output = '';

  constructor(folder: string, command: string[], environment = {}) {
    const env = { PATH: process.env.PATH, HOME: folder, LANG: 'C.UTF-8', ...environment };
    this.#child = spawn('setpriv', [...UNPRIVILEGED, '--pdeathsig=KILL', ...command], { cwd: folder, env });
    this.#exited = once(this.#child, 'exit');
    for (const stream of [this.#child.stdout, this.#child.stderr]) {
      stream?.on('data', (chunk) => {
        this.#output = (this.#output + chunk).slice(-4000);
      });
    }
  }

  /** Resolves once `probe` does. */
  async ready(probe: () => Promise<unknown>): Promise<void> {
    const deadline = performance.now() + START_PATIENCE_MS;
    for (;;) {
      try {
        return void (await probe());
      } catch (cause) {
        const gone = this.#child.exitCode !== null || this.#child.signalCode !== null;
        if (gone || performance.now() > deadline) {
          await this.stop('SIGKILL');
          throw new Error(`The server did not start:\n${this.#output}`, { cause });
        }
      }
      await sleep(50);
    }
  }

  signal(signal: NodeJS.Signals): void {
    this.#child.kill(signal);
  }

  async stop(signal: NodeJS.Signals): Promise<void> {
    this.#child.kill(signal);
    await this.#exited;
  }
}
