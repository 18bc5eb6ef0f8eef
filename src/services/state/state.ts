import type { Topic } from '../../channel/topics.ts';
import type { Member, View } from '../../channel/view.ts';
import { CoterieError, hasCode } from '../../common/errors.ts';
import { invalid } from '../../common/options.ts';
import { copyOf, encodePayload } from '../../common/payload.ts';
import { Conditions, checkWait, sleep, type WaitOptions, withDeadline } from '../../common/wait.ts';
import type { CallContext } from '../rpc/invocation.ts';
import { Rpc } from '../rpc/rpc.ts';
import { type AnyChannel, Service } from '../service.ts';
import { isVolatile } from '../volatile.ts';
import { byStanding, ID_RANGE, type Standing } from './history.ts';
import { Holders } from './holders.ts';
import { Outbox, type Pending, type Sent } from './outbox.ts';
import { Replica, type StateOptions } from './replica.ts';
import { Transfers } from './transfers.ts';

/** The events of a `ReplicatedState`, with their listeners' arguments. */
export interface StateEvents {
  /** After a merge, this member's state lost to another. It is about to be replaced, so save what you need now. */
  diverged: [];
  /** The state was replaced with a snapshot from this member. */
  restored: [from: Member];
}

/** A replica's answer to a poll. */
type Position = Standing | 'none' | 'fetching';
type Calls = Transfers['handlers'] & { poll(own: Standing | undefined, context: CallContext): Promise<Position> };

const KIND = 'state';
/** In failure time-outs: the first pause before another poll, and the longest. */
const FIRST_PAUSE = 1 / 200;
const LONGEST_PAUSE = 2;

/**
 * The user's own state, the same on every member: updates in one order, and a snapshot for whoever comes later.
 * When the view changes, each replica polls the others, and fetches the best state if that is not its own.
 */
export class ReplicatedState<Update = unknown, Piece = unknown> extends Service<StateEvents> {
  readonly #replica: Replica<Update, Piece>;
  readonly #transfers: Transfers;
  readonly #rpc: Rpc<Calls>;
  readonly #updates: Topic<Sent>;
  readonly #conditions: Conditions;
  readonly #writer: number;
  readonly #outbox: Outbox;
  /** Undefined with `'continue'`, which needs no registry. */
  readonly #holders: Holders | undefined;
  /** With `'continue'`: this member's updates that the state here does not show yet: whether each has been delivered. */
  readonly #unapplied = new Map<number, { delivered: boolean; resolve(): void; reject(error: unknown): void }>();
  readonly #unlisten: () => void;
  #serial = 0;
  #current = false;
  #fetching = false;
  #failures = 0;
  #restoredFrom: Member | undefined;
  #polling = false;
  /** Whether something has happened that the poll under way may have missed. */
  #unsure = false;

  constructor(channel: AnyChannel, name: string, options: StateOptions<Update, Piece>) {
    super(channel, KIND, name);
    for (const option of ['apply', 'snapshot', 'restore'] as const) {
      if (typeof options?.[option] !== 'function') {
        throw invalid(`${option} takes a function`);
      }
    }
    const volatile = isVolatile(options);
    const waits = readDuringSplit(channel, options.duringSplit) === 'wait';
    this.#holders = waits ? new Holders(channel, this.name, this.prefix, volatile, this.closing) : undefined;
    this.#replica = new Replica(channel, options);
    this.#transfers = new Transfers(channel, this.prefix, this.#replica, this.closing);
    const poll: Calls['poll'] = (theirs, { from }) => this.#answer(theirs, from);
    this.#rpc = new Rpc<Calls>(channel, name, { ...this.#transfers.handlers, poll }, { kind: KIND });
    this.#conditions = new Conditions(channel.clock);
    this.#writer = Math.floor(channel.random() * ID_RANGE);
    this.#updates = channel.topic(`${this.prefix}updates`);
    this.#unlisten = this.#updates.listen(({ from, payload }) => this.#onUpdate(from, payload));
    this.#outbox = new Outbox(channel, this.prefix, this.#writer, this.#replica, this.closing);
    this.attach();
    channel.on('view', this.#onView);
    if (channel.view.members.length > 0) void this.#reconcile();
  }

  /** False until this member has the state, and while it is being replaced after a merge. */
  get current(): boolean {
    return this.#current;
  }

  /** Resolves once the state is `current`. */
  async ready(options: WaitOptions = {}): Promise<void> {
    this.checkOpen();
    await this.channel.awaited(this.#conditions.until(() => this.#current, options, `the state ${this.name}`));
  }

  /**
   * Has every member apply an update. It resolves once this one has, and by default once all in a primary view have
   * received it. One that is given up on may still apply.
   */
  async send(update: Update, options: WaitOptions = {}): Promise<void> {
    const what = `an update to ${this.name}`;
    this.checkOpen();
    checkWait(options, what);
    const body = copyOf(encodePayload(update));
    const serial = ++this.#serial;
    if (this.#holders) return this.#sendSafely(serial, body, options, what);
    const applied = new Promise<void>((resolve, reject) => {
      this.#unapplied.set(serial, { delivered: false, resolve, reject });
      // Even when the state is current, so that no update overtakes one that had to wait.
      this.#conditions
        .until(() => this.#current, options, what)
        .then(() => this.#updates.send([this.#writer, serial, body], { order: 'total' }))
        .catch(reject);
    });
    await this.channel.within(options, what, applied).finally(() => this.#unapplied.delete(serial));
  }

  protected override async stop(): Promise<void> {
    this.#current = false;
    this.#unlisten();
    this.#replica.close();
    this.channel.off('view', this.#onView);
    this.#conditions.close(this.closing.reason);
    for (const { reject } of this.#unapplied.values()) reject(this.closing.reason);
    await Promise.all([this.#rpc.close(), this.#holders?.leave()]);
  }

  #sendSafely(serial: number, body: Uint8Array, options: WaitOptions, what: string): Promise<void> {
    const { channel } = this;
    let update!: Pending;
    const confirmed = new Promise<void>((resolve, reject) => {
      update = { serial, body, resolve, reject };
    });
    this.#outbox.add(update);
    const limited = withDeadline(channel, options, what, (wait) => channel.within(wait, what, confirmed));
    return limited.finally(() => this.#outbox.remove(update));
  }

  #onUpdate(from: Member, [writer, serial, body, view]: Sent): void {
    // The channel carried it over a view change, perhaps past an earlier one that was lost. Its writer sends both again.
    if ((view ?? this.channel.view.id) !== this.channel.view.id) return;
    this.#replica.update(from, writer, serial, body, (applied) => {
      const own = writer === this.#writer ? this.#unapplied.get(serial) : undefined;
      if (own && applied && this.#current) own.resolve();
      else if (own) own.delivered = true;
    });
  }

  readonly #onView = (view: View): void => {
    this.#outbox.shut();
    this.#replica.beginView();
    if (view.joined.length > 0 || this.#polling || this.#holders) void this.#reconcile();
    else if (view.primary) this.#replica.confirm(view.id);
  };

  async #answer(theirs: Standing | undefined, from: Member): Promise<Position> {
    const { members } = this.channel.view;
    const { self } = this.channel;
    if (this.#fetching) return 'fetching';
    const standing = await this.#replica.standing();
    // An older member that hears of no state may found one, so this one must not.
    const yields = !standing && members.indexOf(from) < members.indexOf(self);
    // Of two rivals only the loser is prompted, or they would prompt each other without end.
    const beaten = standing && theirs && theirs.trail !== standing.trail && byStanding(theirs, standing) < 0;
    if (yields || beaten) void this.#reconcile();
    return standing ?? 'none';
  }

  async #reconcile(): Promise<void> {
    const { channel, closing } = this;
    this.#unsure = true;
    if (this.#polling) return;
    this.#polling = true;
    for (let pause = FIRST_PAUSE; this.#unsure && !closing.aborted; ) {
      this.#unsure = false;
      const settled = await this.#poll().catch((err) => this.#report(err));
      if (settled) continue;
      this.#unsure = true;
      await sleep(channel.clock, pause * channel.failureTimeoutMs, closing);
      pause = Math.min(2 * pause, LONGEST_PAUSE);
    }
    this.#polling = false;
  }

  /** Resolves to false if it should be repeated after a pause. */
  async #poll(): Promise<boolean> {
    const { view, self } = this.channel;
    const own = await this.#replica.standing();
    const replies = await this.#rpc.callAll('poll', own);
    if (this.#unsure || this.closing.aborted) return true;
    const holders = replies
      .flatMap(({ member, value }) => (typeof value === 'object' ? { member, ...value } : []))
      .sort(byStanding);
    const best = holders[0];
    if (!best) {
      // Only a primary view can tell whether the state exists elsewhere.
      if (!view.primary && this.#holders?.volatile === false) return true;
      if (!(await this.#mayGoOn(view, []))) return this.#unsure;
      const first = replies.find(({ value }) => value === 'none')?.member;
      if (first !== self || replies.some(({ value }) => value === 'fetching')) return false;
      await this.#found();
    } else if (best.trail !== own?.trail) {
      await this.#fetch(this.#choose(holders.filter(({ trail }) => trail === best.trail).map(({ member }) => member)));
    } else {
      if (!(await this.#mayGoOn(view, holders))) return this.#unsure;
      this.#outbox.open(view, best.trail);
      this.#becomeCurrent();
      if (holders.some(({ trail }) => trail !== best.trail)) return false;
      if (view.primary) this.#replica.confirm(view.id);
      return true;
    }
    this.#unsure = true;
    return true;
  }

  async #mayGoOn(view: View, holders: readonly { member: Member }[]): Promise<boolean> {
    if (!this.#holders || !view.primary) return true;
    const members = holders.map(({ member }) => member);
    return (await this.#holders.enter(view, members)) && !this.#unsure && !this.closing.aborted;
  }

  async #found(): Promise<void> {
    if (!this.#replica.torn) return this.#replica.found();
    this.channel.logger.error(
      { state: this.name },
      `All who had ${this.name} went during its transfer. It starts empty`,
    );
    await this.#replica.clear();
  }

  /** The youngest, as the coordinator has enough to do. After a failure, the next in turn. */
  #choose(holders: Member[]): Member {
    const { members } = this.channel.view;
    const youngestFirst = holders.toSorted((a, b) => members.indexOf(b) - members.indexOf(a));
    return youngestFirst[this.#failures % holders.length] as Member;
  }

  async #fetch(sender: Member): Promise<void> {
    this.#outbox.shut();
    if (this.#current) {
      this.#current = false;
      this.channel.logger.warn({ state: this.name }, `After a merge, the state ${this.name} is replaced with another`);
      this.emit('diverged');
    }
    this.#fetching = true;
    try {
      await this.#transfers.fetch(this.#rpc, sender);
      this.#restoredFrom = sender;
    } catch (error) {
      this.#failures++;
      throw error;
    } finally {
      this.#fetching = false;
    }
  }

  #becomeCurrent(): void {
    const from = this.#restoredFrom;
    this.#restoredFrom = undefined;
    this.#failures = 0;
    this.#current = true;
    for (const { delivered, resolve } of this.#unapplied.values()) if (delivered) resolve();
    this.#conditions.check();
    if (from) this.emit('restored', from);
  }

  #report(err: unknown): void {
    if (this.closing.aborted) return;
    const level = hasCode(err, 'MEMBER_LEFT', 'CLOSED', 'NOT_APPLIED', 'OUTCOME_UNKNOWN') ? 'info' : 'error';
    this.channel.logger[level]({ err, state: this.name }, `The transfer of ${this.name} failed, and starts again`);
  }
}

function readDuringSplit(channel: AnyChannel, duringSplit: unknown = 'wait'): 'wait' | 'continue' {
  if (duringSplit === 'continue') return duringSplit;
  if (duringSplit !== 'wait') throw invalid("duringSplit takes 'wait' or 'continue'");
  try {
    channel.requireQuorum();
  } catch (error) {
    if (!hasCode(error, 'NO_QUORUM_SETTING')) throw error;
    const choice = "Or give the state `duringSplit: 'continue'`, with which a merge may lose updates.";
    throw new CoterieError('NO_QUORUM_SETTING', `${(error as Error).message} ${choice}`);
  }
  return duringSplit;
}
