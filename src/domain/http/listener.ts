import { once } from 'node:events';
import { createServer, type RequestListener, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { formatAddress, parseAddress } from '../../common/addresses.ts';
import { CoterieError } from '../../common/errors.ts';
import { sleep } from '../../common/wait.ts';
import type { HttpSettings } from '../options.ts';
import type { DomainWatcher } from '../watcher.ts';

const MAX_CONNECTIONS = 256;
/** For requests under way when the port closes. */
const LINGER_MS = 1000;

/** The port of the management interface: open while this host is master, or with `standby` all the time. */
export class Listener {
  readonly #watcher: DomainWatcher;
  readonly #settings: HttpSettings;
  readonly #handler: RequestListener;
  #server: Server | undefined;
  #closed: Promise<unknown> = Promise.resolve();

  constructor(watcher: DomainWatcher, settings: HttpSettings, handler: RequestListener) {
    this.#watcher = watcher;
    this.#settings = settings;
    this.#handler = handler;
  }

  /** Undefined while the port is closed. */
  get url(): string | undefined {
    const bound = this.#server?.address() as AddressInfo | undefined;
    if (!bound) return undefined;
    const everywhere = bound.address === '0.0.0.0' || bound.address === '::';
    const host = (everywhere && parseAddress(this.#watcher.channel.self.address)?.host) || bound.address;
    return this.#settings.url ?? `http://${formatAddress(host, bound.port)}`;
  }

  /** Fails the start on an address that will never work. Candidates may share a port, so that is not tried yet. */
  async start(): Promise<void> {
    const { standby, port } = this.#settings;
    await this.#listen(standby ? port : 0, this.#watcher.closing);
    this.close();
  }

  /** If the port is taken, as by a former master that is paused, this host is master without it and keeps trying. */
  async open(signal: AbortSignal): Promise<void> {
    if (this.#settings.standby) return;
    const { clock, failureTimeoutMs, logger } = this.#watcher.channel;
    const listen = () => this.#listen(this.#settings.port, signal);
    const retry = async () => {
      while (!this.#server && !signal.aborted) {
        await sleep(clock, failureTimeoutMs / 8, signal);
        await listen().catch(() => {});
      }
    };
    await listen().catch((err) => {
      logger.error({ err }, `${err.message}. The master keeps trying`);
      void retry();
    });
  }

  /** At the end of a term. */
  close(): void {
    if (!this.#settings.standby) void this.stop();
  }

  /** Closes the port at once, and resolves when the requests under way have ended. */
  async stop(): Promise<void> {
    const server = this.#server;
    this.#server = undefined;
    if (server) {
      const cutOff = setTimeout(() => server.closeAllConnections(), LINGER_MS);
      this.#closed = Promise.all([this.#closed, once(server.close(), 'close')]).then(() => clearTimeout(cutOff));
    }
    await this.#closed;
  }

  async #listen(port: number, signal: AbortSignal): Promise<void> {
    if (signal.aborted) return;
    const { host } = this.#settings;
    // An upload may take any time, so the routes watch for a body that has stalled instead.
    const server = createServer({ requestTimeout: 0, headersTimeout: 30_000 }, this.#handler);
    server.maxConnections = MAX_CONNECTIONS;
    await once(server.listen({ host, port, exclusive: true }), 'listening').catch((cause) => {
      throw new CoterieError('NETWORK', `The management interface cannot listen on ${host}: ${cause.message}`, {
        cause,
      });
    });
    if (signal.aborted) return void server.close();
    server.on('error', (err) =>
      this.#watcher.channel.logger.error({ err }, 'The management interface missed a connection'),
    );
    this.#server = server;
    this.#watcher.wake();
  }
}
