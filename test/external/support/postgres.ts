import { readdirSync } from 'node:fs';
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import pg from 'pg';
import { Daemon, freePort, needs, runTool, serverFolder } from './daemon.ts';

const PASSWORD = 'open-sesame';

function program(name: string): string {
  const versions = readdirSync(needs('/usr/lib/postgresql', 'postgresql')).map(Number);
  return needs(`/usr/lib/postgresql/${Math.max(...versions)}/bin/${name}`, 'postgresql');
}

/** Runs SQL on a connection of its own, and returns the rows of the last statement. */
export async function sql(url: string, text: string) {
  const client = new pg.Client(url);
  client.on('error', () => {});
  try {
    await client.connect();
    return [await client.query(text)].flat().at(-1).rows;
  } finally {
    await client.end();
  }
}

/** Debian's PostgreSQL, on loopback, in a temporary folder. */
export class PostgresServer {
  #daemon: Daemon | undefined;
  #databases = 0;

  private constructor(
    readonly folder: string,
    readonly port: number,
  ) {}

  static async create(): Promise<PostgresServer> {
    const initdb = program('initdb');
    const server = new PostgresServer(await serverFolder('postgres'), await freePort());
    try {
      await writeFile(join(server.folder, 'password'), PASSWORD, { mode: 0o644 });
      const flags = '-D data -N -U admin -A scram-sha-256 --pwfile password -E UTF8 --locale C'.split(' ');
      await runTool(server.folder, initdb, ...flags);
      await server.start();
    } catch (error) {
      await server.close();
      throw error;
    }
    return server;
  }

  /** A superuser's URL. `port` may be that of a pooler or relay in front of the server. */
  url(database = 'postgres', port = this.port): string {
    return `postgres://admin:${PASSWORD}@127.0.0.1:${port}/${database}`;
  }

  /** Returns the name of a new, empty database. */
  async createDatabase(): Promise<string> {
    const name = `test_${++this.#databases}`;
    await sql(this.url(), `CREATE DATABASE ${name}`);
    return name;
  }

  async start(): Promise<void> {
    const settings = ['listen_addresses=127.0.0.1', 'unix_socket_directories=', 'fsync=off', 'max_connections=200'];
    const flags = ['-D', 'data', '-p', `${this.port}`, ...settings.flatMap((setting) => ['-c', setting])];
    this.#daemon = new Daemon(this.folder, [program('postgres'), ...flags]);
    await this.#daemon.ready(() => sql(this.url(), 'SELECT 1'));
  }

  async stop({ crash = false } = {}): Promise<void> {
    await this.#daemon?.stop(crash ? 'SIGQUIT' : 'SIGINT');
  }

  /** Copies the server's files. Returns a function that puts them back, under a stopped server. */
  async backUp(): Promise<() => Promise<void>> {
    await runTool(this.folder, program('pg_basebackup'), '-d', this.url(), '-D', 'backup', '-N', '-c', 'fast');
    return () => runTool(this.folder, 'sh', '-c', 'rm -r data && mv backup data');
  }

  async close(): Promise<void> {
    await this.stop({ crash: true });
    await rm(this.folder, { recursive: true, force: true });
  }
}

/** Debian's PgBouncer in transaction mode, with few server connections, so that clients really share them. */
export async function startPooler(server: PostgresServer) {
  const pgbouncer = needs('/usr/sbin/pgbouncer', 'pgbouncer');
  const port = await freePort();
  const settings = `[databases]
* = host=127.0.0.1 port=${server.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users.txt
pool_mode = transaction
default_pool_size = 2
server_round_robin = 1
server_login_retry = 0.1
`;
  await writeFile(join(server.folder, 'pgbouncer.ini'), settings, { mode: 0o644 });
  await writeFile(join(server.folder, 'users.txt'), `"admin" "${PASSWORD}"\n`, { mode: 0o644 });
  const daemon = new Daemon(server.folder, [pgbouncer, 'pgbouncer.ini']);
  await daemon.ready(() => sql(server.url('postgres', port), 'SELECT 1'));
  return { port, close: () => daemon.stop('SIGKILL') };
}
