// A drain is each member's own flag, so that it works with no primary view. The registry carries news of it:
//
//   drain/members/ID          owned by that member: its DrainState
//   drain/requests/ID/ASKER   owned by the asker: true to drain, false to undo it
import { CoterieError } from '../common/errors.ts';
import { Conditions, type WaitOptions, waitOf, withDeadline } from '../common/wait.ts';
import type { Channel } from './channel.ts';
import { channelClosed } from './operations.ts';
import { type Member, recipient } from './view.ts';

/** `draining` while the member still runs something, and then `drained`. */
export type DrainState = 'draining' | 'drained';

/** The options of `drain()` and `undrain()`. They wait 30 s by default. */
export interface DrainOptions extends WaitOptions {
  /** Another member, or its name or id. Asking one needs a primary view. */
  member?: Member | string | undefined;
}

/** The start of every registry key about drains. */
export const DRAIN_PREFIX = 'drain/';
const DEFAULT_TIMEOUT_MS = 30_000;
const MAX_NAMED = 5;

const stateKey = (id: string) => `${DRAIN_PREFIX}members/${id}`;
const requestsTo = (id: string) => `${DRAIN_PREFIX}requests/${id}/`;

// biome-ignore lint/suspicious/noExplicitAny: a drain never touches the application's messages
type AnyChannel = Channel<any>;

/** Whether this member takes work. Services follow the flag, and say what they still run. */
export class Drain {
  /** True from `drain()` until `undrain()`. */
  on = false;
  readonly #channel: AnyChannel;
  readonly #running = new Set<{ what: string }>();
  readonly #conditions: Conditions;
  #publishing = false;

  constructor(channel: AnyChannel) {
    this.#channel = channel;
    this.#conditions = new Conditions(channel.clock);
    channel.on('lease', () => this.#publish());
    channel.on('close', (error) => this.#conditions.close(error ?? channelClosed()));
    channel.registry.watch<boolean>(DRAIN_PREFIX, ({ key, entry }) => {
      if (entry && key.startsWith(requestsTo(channel.self.id))) this.#turn(entry.value);
      this.#publish();
    });
  }

  /** This member's own state is current. Another's is what it last published. */
  stateOf({ id }: Member): DrainState | undefined {
    if (id !== this.#channel.self.id) return this.#published(id);
    if (!this.on) return undefined;
    return this.#running.size > 0 ? 'draining' : 'drained';
  }

  /** Notes work that a drain waits for. Returns a function to call when it has ended. */
  track(what: string): () => void {
    const work = { what };
    this.#running.add(work);
    return () => {
      if (!this.#running.delete(work) || !this.on) return;
      this.#conditions.check();
      this.#publish();
    };
  }

  /** Drains a member, or undoes that, and resolves once it is done. */
  async set(on: boolean, options: DrainOptions = {}): Promise<void> {
    const channel = this.#channel;
    const { signal, timeoutMs = DEFAULT_TIMEOUT_MS } = waitOf(options, 'member');
    if (channel.state === 'closed') throw channelClosed();
    const member = this.#find(options.member);
    const own = member.id === channel.self.id;
    const what = `${on ? 'draining' : 'undraining'} ${member.name}`;
    try {
      await withDeadline(channel, { signal, timeoutMs }, what, (wait) =>
        own ? this.#setOwn(on, wait) : this.#ask(member, on, wait),
      );
    } catch (error) {
      if (!on || !(error instanceof CoterieError) || error.code !== 'TIMEOUT' || !this.stateOf(member)) throw error;
      throw new CoterieError('TIMEOUT', `${error.message}. The drain goes on${own ? this.#stillRunning() : ''}`);
    }
  }

  #find(given: DrainOptions['member']): Member {
    const channel = this.#channel;
    if (given === undefined) return channel.self;
    const [named, namesake] = channel.view.members.filter(({ name }) => name === given);
    if (namesake) throw new CoterieError('INVALID_ARGUMENT', `Several members are named ${given}. Give an id`);
    return named ?? recipient(given, channel.view, (id) => channel.member(id));
  }

  async #setOwn(on: boolean, wait: WaitOptions): Promise<void> {
    const channel = this.#channel;
    this.#turn(on);
    if (on) await channel.awaited(this.#conditions.until(() => !this.on || this.#running.size === 0, wait, 'the work'));
    const known = () => !channel.lease || this.#published(channel.self.id) === this.stateOf(channel.self);
    await channel.until(known, wait, 'telling the others');
    if (on && !this.on) throw new CoterieError('ABORTED', `The drain of ${channel.self.name} was undone`);
  }

  async #ask({ id, name }: Member, on: boolean, wait: WaitOptions): Promise<void> {
    const channel = this.#channel;
    const key = requestsTo(id) + channel.self.id;
    const version = await channel.registry.put(key, on, { ...wait, owned: true });
    try {
      const done = () => this.#published(id) === (on ? 'drained' : undefined);
      await channel.until(() => !channel.member(id) || done(), wait, 'the member');
      if (!channel.member(id)) throw new CoterieError('MEMBER_LEFT', `${name} left before it was done`);
    } finally {
      // A member acts on a request as it is written, so one that stays behind is harmless.
      channel.registry.transact({ if: [{ key, version }], delete: [key] }).catch(() => {});
    }
  }

  #turn(on: boolean): void {
    if (on === this.on) return;
    const { logger, self } = this.#channel;
    this.on = on;
    logger.info({ member: self.name }, `${self.name} ${on ? 'hands over its work' : 'takes work again'}`);
    this.#channel.emit('drain', on);
    this.#conditions.check();
    this.#publish();
  }

  #published(id: string): DrainState | undefined {
    return this.#channel.registry.peek<DrainState>(stateKey(id))?.value;
  }

  /** Writes this member's state if the registry shows another, as it does after the member was cut off. */
  #publish(): void {
    const { registry, self, lease, state } = this.#channel;
    const value = this.stateOf(self);
    if (this.#publishing || !lease || state !== 'connected' || value === this.#published(self.id)) return;
    const key = stateKey(self.id);
    this.#publishing = true;
    const written = registry.transact(value ? { put: [{ key, value, owned: true }] } : { delete: [key] });
    const pause = () => this.#conditions.until(() => false, { timeoutMs: this.#channel.failureTimeoutMs }, 'a pause');
    const again = () => {
      this.#publishing = false;
      this.#publish();
    };
    written.catch(pause).then(again, again);
  }

  #stillRunning(): string {
    const all = [...this.#running].map(({ what }) => `the ${what}`);
    const more = all.length > MAX_NAMED ? ` and ${all.length - MAX_NAMED} more` : '';
    return all.length > 0 ? `, and waits for ${all.slice(0, MAX_NAMED).join(', ')}${more}` : '';
  }
}
