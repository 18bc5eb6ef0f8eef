import { type Member, recipient, type View } from '../../channel/view.ts';
import { CoterieError } from '../../common/errors.ts';
import { invalid, isWhole, refuseUnknown } from '../../common/options.ts';
import { decodePayload, encodePayload } from '../../common/payload.ts';
import { checkWait, onGiveUp, type WaitOptions } from '../../common/wait.ts';
import { type AnyChannel, Service } from '../service.ts';
import { Client } from './client.ts';
import { Dispatcher, type Task } from './dispatcher.ts';
import { type CallAllOptions, gather, type Reply } from './gather.ts';
import type { CallContext } from './invocation.ts';
import { openLink } from './messages.ts';
import { type Handler, Server } from './server.ts';

/** The functions that other members may call, by name. Each takes one argument, and the call's context. */
// biome-ignore lint/suspicious/noExplicitAny: each handler states the type of its own argument
export type Handlers<H = Record<string, unknown>> = { [M in keyof H]: (argument: any, context: CallContext) => any };

/** The options of an `Rpc`. */
export interface RpcOptions {
  /** How many submitted tasks this member runs at once. 1 by default. Calls are not limited. */
  concurrency?: number | undefined;
  /** @internal Keeps another service's calls apart from the user's. */
  kind?: string;
}

type Method<H> = keyof H & string;
type Result<F> = F extends (...args: never[]) => infer R ? Awaited<R> : never;
/** The argument may be left out where the handler does without. */
type Rest<F, O> = F extends (argument: infer A, context: CallContext) => unknown
  ? undefined extends A
    ? [argument?: A, options?: O]
    : [argument: A, options?: O]
  : never;

/** The services that have handlers on each channel. */
const served = new WeakMap<AnyChannel, Set<string>>();

/** Calls to named handlers on other members. It works in any view, primary or not. */
export class Rpc<H extends Handlers<H> = Handlers> extends Service {
  readonly #client: Client;
  readonly #server: Server | undefined;
  readonly #dispatchers = new Map<string, Dispatcher>();

  /** Without `handlers`, this member only calls. */
  constructor(channel: AnyChannel, name: string, handlers?: H & (Handlers | object), options: RpcOptions = {}) {
    const { kind = 'rpc', ...given } = options;
    super(channel, kind, name);
    refuseUnknown('An Rpc', given, ['concurrency']);
    const { concurrency = 1 } = given;
    const table = readHandlers(handlers ?? {});
    if (concurrency !== Infinity && !isWhole(concurrency, 1)) {
      throw invalid('concurrency takes a whole number, 1 or more');
    }
    const names = served.get(channel) ?? new Set();
    if (table.size > 0 && names.has(this.prefix)) {
      throw new CoterieError('INVALID_ARGUMENT', `This channel already has handlers for ${this.name}`);
    }
    this.attach();
    const link = openLink(channel, this.name, this.prefix);
    this.#client = new Client(channel, link);
    if (table.size > 0) {
      served.set(channel, names.add(this.prefix));
      this.#server = new Server(channel, link, table, concurrency);
    }
    channel.on('view', this.#onView).on('drain', this.#onDrain).on('blocked', this.#seek);
  }

  /** Runs a handler on one member, at most once. It waits for as long as that member stays. */
  call<M extends Method<H>>(to: Member | string, method: M, ...rest: Rest<H[M], WaitOptions>): Promise<Result<H[M]>>;
  call(to: Member | string, method: string, argument?: unknown, options?: WaitOptions): Promise<unknown> {
    let id = 0;
    const answer = new Promise((resolve, reject) => {
      this.#check(method, options);
      const member = recipient(to, this.channel.view, (wanted) => this.channel.member(wanted));
      id = this.#client.nextId();
      this.#client.ask(['call', id, method, argument], { member, resolve, reject });
    });
    if (options && id) {
      const giveUp = (error: CoterieError) => this.#client.cancel(id)?.reject(error);
      const disarm = onGiveUp(this.channel.clock, options, `the call ${this.name}.${method}`, giveUp);
      answer.then(disarm, disarm);
    }
    return this.channel.awaited(answer);
  }

  /** Runs a handler on every member of the view, this one included. */
  callAll<M extends Method<H>>(method: M, ...rest: Rest<H[M], CallAllOptions>): Promise<Reply<Result<H[M]>>[]>;
  async callAll(method: string, argument?: unknown, options: CallAllOptions = {}): Promise<Reply<unknown>[]> {
    this.#check(method, options, 'mode');
    const call = { method, argument, label: `${this.name}.${method}`, closing: this.closing };
    return this.channel.awaited(gather(this.channel, this.#client, call, options));
  }

  /** Runs a handler on a member that is free, and again on another if that one goes. */
  submit<M extends Method<H>>(method: M, ...rest: Rest<H[M], WaitOptions>): Promise<Result<H[M]>>;
  async submit(method: string, argument?: unknown, options: WaitOptions = {}): Promise<unknown> {
    this.#check(method, options);
    const { channel } = this;
    const dispatcher = this.#dispatchers.get(method) ?? new Dispatcher(channel, this.#client, this.name, method);
    this.#dispatchers.set(method, dispatcher);
    // Copied now, as the caller may change it while the task waits.
    const copy = decodePayload(encodePayload(argument));
    let task!: Task;
    const answer = new Promise((resolve, reject) => {
      task = { id: `${channel.self.id}.${this.#client.nextId()}`, argument: copy, attempt: 0, resolve, reject };
    });
    dispatcher.add(task);
    try {
      return await channel.within(options, `the task ${this.name}.${method}`, answer);
    } finally {
      dispatcher.withdraw(task);
    }
  }

  protected override stop(): void {
    const error = this.closing.reason;
    this.channel.off('view', this.#onView).off('drain', this.#onDrain).off('blocked', this.#seek);
    this.#server?.close(error);
    if (this.#server) served.get(this.channel)?.delete(this.prefix);
    for (const dispatcher of this.#dispatchers.values()) dispatcher.close(error);
    this.#client.close(error);
  }

  readonly #onView = ({ left }: View): void => {
    for (const member of left) {
      this.#server?.onLeft(member);
      this.#client.onLeft(member);
    }
    this.#seek();
  };

  readonly #seek = (): void => {
    for (const dispatcher of this.#dispatchers.values()) dispatcher.seek();
  };

  readonly #onDrain = (): void => this.#server?.grantPlaces();

  #check(method: string, options: WaitOptions | undefined, ...others: string[]): void {
    this.checkOpen();
    if (typeof method !== 'string') throw new CoterieError('INVALID_ARGUMENT', 'A handler is called by its name');
    if (options !== undefined) checkWait(options, `${this.name}.${method}`, ...others);
    if (this.channel.view.members.length === 0) {
      throw new CoterieError('NOT_CONNECTED', 'Await connect() before calling');
    }
  }
}

/** Only own properties are served, so no caller reaches `constructor` or a method that was not meant for it. */
function readHandlers(handlers: object): Map<string, Handler> {
  if (![Object.prototype, null].includes(Object.getPrototypeOf(handlers))) {
    throw new CoterieError('INVALID_ARGUMENT', 'The handlers must be a plain object of functions');
  }
  return new Map(
    Object.entries(handlers).map(([method, handler]) => {
      if (typeof handler === 'function') return [method, handler.bind(handlers)];
      throw new CoterieError('INVALID_ARGUMENT', `The handler ${method} must be a function`);
    }),
  );
}
