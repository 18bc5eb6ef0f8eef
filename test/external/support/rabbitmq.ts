import { once } from 'node:events';
import { rm, writeFile } from 'node:fs/promises';
import { connect as dial } from 'node:net';
import { join } from 'node:path';
import { type ConfirmChannel, connect } from 'amqplib';
import { Daemon, freePort, needs, runTool, serverFolder } from './daemon.ts';

/** The prefix of another build to test against, such as conda-forge's. */
const PREFIX = process.env.RABBITMQ_PREFIX ?? '/usr';
const SERVER =
  PREFIX === '/usr' ? '/usr/lib/rabbitmq/bin/rabbitmq-server' : `${PREFIX}/lib/rabbitmq/sbin/rabbitmq-server`;

/** Debian's RabbitMQ, on loopback, in a temporary folder, with an epmd of its own. */
export class RabbitServer {
  #epmd: Daemon | undefined;
  #broker: Daemon | undefined;

  private constructor(
    readonly folder: string,
    readonly port: number,
    private readonly epmdPort: number,
    private readonly nodePort: number,
  ) {}

  static async create(): Promise<RabbitServer> {
    const epmd = needs(`${PREFIX}/bin/epmd`, 'rabbitmq-server');
    const folder = await serverFolder('rabbitmq');
    const server = new RabbitServer(folder, await freePort(), await freePort(), await freePort());
    try {
      await writeFile(join(folder, 'plugins'), '[].', { mode: 0o644 });
      // The broker looks for overdue acknowledgements once a minute by default.
      await writeFile(join(folder, 'advanced.config'), '[{rabbit, [{channel_tick_interval, 200}]}].', { mode: 0o644 });
      // Left to itself the broker starts an epmd that outlives it.
      server.#epmd = new Daemon(folder, [epmd, '-address', '127.0.0.1', '-port', `${server.epmdPort}`]);
      await server.#epmd.ready(async () => {
        const socket = dial(server.epmdPort, '127.0.0.1');
        await once(socket, 'connect');
        socket.destroy();
      });
      await server.start();
    } catch (error) {
      await server.close();
      throw error;
    }
    return server;
  }

  /** `port` may be that of a relay in front of the broker. */
  url(port = this.port): string {
    return `amqp://guest:guest@127.0.0.1:${port}`;
  }

  /** Runs `work` on a connection of its own. */
  async admin<T>(work: (channel: ConfirmChannel) => Promise<T>): Promise<T> {
    const connection = await connect(this.url(), { noDelay: true });
    connection.on('error', () => {});
    try {
      const channel = await connection.createConfirmChannel();
      channel.on('error', () => {});
      return await work(channel);
    } finally {
      await connection.close();
    }
  }

  /** `messageCount` leaves out the messages that consumers hold. */
  inspect(queue: string): Promise<{ messageCount: number; consumerCount: number }> {
    return this.admin((channel) => channel.checkQueue(queue));
  }

  /** Evaluates Erlang in the broker. */
  async evaluate(expression: string): Promise<void> {
    const call = `{ok, T, _} = erl_scan:string(${JSON.stringify(`${expression}.`)}), {ok, E} = erl_parse:parse_exprs(T),
      {value, _, _} = rpc:call(coterie@localhost, erl_eval, exprs, [E, []]), halt().`;
    const environment = [`HOME=${this.folder}`, `ERL_EPMD_PORT=${this.epmdPort}`, 'ERL_CRASH_DUMP_SECONDS=0'];
    const flags = '-noshell -start_epmd false -dist_listen false -sname control@localhost -eval'.split(' ');
    await runTool(this.folder, 'env', ...environment, `${PREFIX}/bin/erl`, ...flags, call);
  }

  async start(): Promise<void> {
    const inFolder = (name: string) => join(this.folder, name);
    this.#broker = new Daemon(this.folder, [needs(SERVER, 'rabbitmq-server')], {
      PATH: `${PREFIX}/bin:${process.env.PATH}`,
      // Makes the script become the broker, so that signals reach it.
      RUNNING_UNDER_SYSTEMD: 'true',
      ERL_EPMD_ADDRESS: '127.0.0.1',
      ERL_EPMD_PORT: this.epmdPort,
      RABBITMQ_NODENAME: 'coterie@localhost',
      RABBITMQ_NODE_IP_ADDRESS: '127.0.0.1',
      RABBITMQ_NODE_PORT: this.port,
      RABBITMQ_DIST_PORT: this.nodePort,
      RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS:
        '+sbwt none +sbwtdcpu none +sbwtdio none -kernel inet_dist_use_interface {127,0,0,1}',
      RABBITMQ_CONF_ENV_FILE: inFolder('env.conf'),
      RABBITMQ_CONFIG_FILE: inFolder('rabbitmq'),
      RABBITMQ_ADVANCED_CONFIG_FILE: inFolder('advanced.config'),
      RABBITMQ_ENABLED_PLUGINS_FILE: inFolder('plugins'),
      RABBITMQ_MNESIA_BASE: inFolder('data'),
      RABBITMQ_LOG_BASE: inFolder('log'),
    });
    await this.#broker.ready(() => this.admin(async () => {}));
  }

  async stop({ crash = false } = {}): Promise<void> {
    await this.#broker?.stop(crash ? 'SIGKILL' : 'SIGTERM');
  }

  async close(): Promise<void> {
    await this.stop({ crash: true });
    await this.#epmd?.stop('SIGKILL');
    await rm(this.folder, { recursive: true, force: true });
  }
}
