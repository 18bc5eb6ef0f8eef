import type { Channel, ChannelModel, ConfirmChannel, Message } from 'amqplib';
import { systemClock } from '../common/clock.ts';
import { CoterieError } from '../common/errors.ts';
import { within } from '../common/wait.ts';
import { codeOf } from './errors.ts';
import { ExactHeaders } from './exact-headers.ts';

/** How long a goodbye, or a last confirmation, may take. */
export const CLOSE_TIMEOUT_MS = 2000;

/**
 * A connection with one channel. They break together, and the broker then takes back what was not acknowledged.
 * Each consumer has its own, because a broker that is short of memory stops reading connections that publish.
 */
export class Link {
  readonly connection: ChannelModel;
  readonly channel: ConfirmChannel;
  /** It knows only the latest message, so a link takes one at a time. */
  readonly headers: ExactHeaders;
  readonly #life: AbortController;
  #closed: Promise<void> | undefined;

  private constructor(connection: ChannelModel, channel: ConfirmChannel, headers: ExactHeaders, life: AbortController) {
    this.connection = connection;
    this.channel = channel;
    this.headers = headers;
    this.#life = life;
  }

  /** Aborting `life` destroys the socket, at any stage. */
  static async open(url: string, life: AbortController): Promise<Link> {
    const cut = (cause: unknown) => life.abort(cause ?? closed());
    const socketOptions = { noDelay: true, signal: life.signal };
    const driver = await loadDriver();
    // Node connects a socket whose signal has already fired, and nobody would hear that connection's errors.
    life.signal.throwIfAborted();
    const connection = await driver.connect(url, socketOptions);
    connection.on('error', cut).on('close', cut);
    const headers = new ExactHeaders(connection);
    const channel = await connection.createConfirmChannel();
    channel.on('error', cut);
    return new Link(connection, channel, headers, life);
  }

  /** Fires, with the cause, when the link is broken or closed. */
  get broken(): AbortSignal {
    return this.#life.signal;
  }

  /** Takes the queue's next message, if it has one. */
  async get(queue: string): Promise<Message | false> {
    const message = await this.channel.get(queue);
    if (message) this.headers.restore(message);
    return message;
  }

  /** Ends the link with no goodbye. */
  cut(cause: unknown): void {
    this.#life.abort(cause);
  }

  /**
   * Asks on a channel of its own, since a refusal closes the channel. Resolves to the reply code if it is among
   * `expected`, and to nothing on success.
   */
  async probe(ask: (channel: Channel) => Promise<unknown>, ...expected: number[]): Promise<number | undefined> {
    const channel = await this.connection.createChannel();
    // The call rejects with the same error.
    channel.on('error', () => {});
    try {
      await ask(channel);
    } catch (cause) {
      const code = expected.find((one) => one === codeOf(cause));
      if (code === undefined) throw cause;
      return code;
    }
    return void (await channel.close());
  }

  /** Waits a short while for the broker to confirm, and never rejects. `leave` may do more around the channel's close. */
  close(leave = (closeChannel: () => Promise<void>) => closeChannel()): Promise<void> {
    // The channel goes first, or the connection's goodbye could overtake the last acknowledgement.
    const goodbye = async () => {
      await leave(() => this.channel.close());
      await this.connection.close();
    };
    // A second goodbye would fail at once, and cut the link before the last acknowledgement is out.
    this.#closed ??= within(systemClock, { signal: this.broken, timeoutMs: CLOSE_TIMEOUT_MS }, 'the broker', goodbye())
      .catch(() => {})
      .then(() => this.cut(closed()));
    return this.#closed;
  }
}

const closed = () => new Error('The link to the broker was closed');

async function loadDriver(): Promise<typeof import('amqplib')> {
  try {
    return await import('amqplib');
  } catch (cause) {
    const message = 'RabbitStore needs the package "amqplib". Install it with: npm install amqplib';
    throw new CoterieError('MISSING_DEPENDENCY', message, { cause });
  }
}
