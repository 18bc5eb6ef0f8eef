import type { Command, Delivery, Notice } from '../../channel/boundary.ts';
import { systemClock } from '../../common/clock.ts';
import { newId } from '../../common/ids.ts';
import { Conditions } from '../../common/wait.ts';
import { Link, type LinkSetup } from '../link.ts';
import { pack, unpack } from '../parcel.ts';
import type { FromThread } from '../wire.ts';
import { Stage } from './stage.ts';

/** So long that no heartbeat falls due, and no member is lost, while the rehearsal waits its turn. */
const TIMEOUT_MS = 3_600_000;
const STEP_TIMEOUT_MS = 10_000;

/** The settings of a real member, of which the cast keeps those that do no harm. */
export type Model = LinkSetup['setup']['config'];

/** A real stack behind the thread's own link, and as little of an application as it needs. It logs at no level. */
class Actor {
  /** Its address too. */
  readonly id = newId();
  viewSize = 0;
  leased = false;
  left = false;
  writes = 0;
  readonly #link: Link;
  readonly #onChange: () => void;

  constructor(stage: Stage, config: Model, onChange: () => void) {
    const setup = { config, cluster: 'rehearsal', id: this.id, name: this.id };
    this.#onChange = onChange;
    this.#link = new Link({ link: 0, setup, levels: [] }, this.#receive, async (opening) => stage.open(opening));
  }

  tell(command: Command): void {
    this.#link.take(pack([command]));
  }

  /** Writes an owned entry, as the claim of a seat does. */
  claim(): void {
    const key = `seat/${this.id}/${this.writes}`;
    const value = Buffer.from(this.id);
    this.tell({
      type: 'submit',
      id: this.writes,
      operation: ['write', [[key, 0]], [[key, value, true]]],
      volatile: false,
    });
  }

  readonly #receive = (message: FromThread): void => {
    if (message.type !== 'batch') return;
    for (const notice of message.notices) this.#onNotice(notice);
    for (const delivery of unpack(message.deliveries)) this.#onDelivery(delivery);
    this.#onChange();
  };

  #onNotice(notice: Notice): void {
    if (notice.type !== 'opened') return;
    this.tell({ type: 'start', self: { id: this.id, name: this.id, address: notice.address, roles: [], meta: {} } });
  }

  #onDelivery(delivery: Delivery): void {
    if (delivery.type === 'view') {
      this.viewSize = delivery.view.members.length;
      this.tell({ type: 'seen', view: delivery.view.id });
    } else if (delivery.type === 'applied') this.writes += delivery.outcomes.length;
    else if (delivery.type === 'lease') this.leased = true;
    else if (delivery.type === 'left') this.left = true;
  }
}

/** A cluster in memory. Each method is one step of a rehearsal, and resolves once all members have seen it through. */
export class Cast {
  readonly #stage = new Stage(() => this.#conditions.check());
  readonly #conditions = new Conditions(systemClock);
  readonly #config: Model;
  /** Oldest first. */
  readonly #actors: Actor[] = [];

  constructor(model: Model) {
    const timing = { failureTimeoutMs: TIMEOUT_MS, maxBlockedMs: TIMEOUT_MS };
    this.#config = { ...model, ...timing, quorum: { kind: 'count', count: 1 } };
  }

  /** Adds a member. */
  async join(): Promise<void> {
    const actor = new Actor(this.#stage, this.#config, () => this.#conditions.check());
    this.#actors.push(actor);
    if (this.#actors.length === 1) {
      // Only a member that has run for a time-out may found a cluster.
      await this.#until(() => actor.viewSize === 1);
      this.#stage.skip(TIMEOUT_MS);
      actor.tell({ type: 'petition', petition: { force: true } });
    }
    await this.#settled();
  }

  /** The coordinator goes, and the next takes its seat. */
  async failOver(how: 'crash' | 'leave'): Promise<void> {
    const [coordinator, successor] = this.#actors as [Actor, Actor];
    await this.#until(() => this.#stage.watchersOf(coordinator.id) >= this.#actors.length - 1);
    if (how === 'leave') {
      coordinator.tell({ type: 'drain' });
      coordinator.tell({ type: 'leave' });
      await this.#until(() => coordinator.left);
    }
    this.#actors.shift()?.tell({ type: 'release' });
    await this.#until(() => successor.viewSize === this.#actors.length);
    const { writes } = successor;
    successor.claim();
    await this.#until(() => successor.writes > writes);
    await this.#settled();
  }

  /** Stops all members, and with them their timers. */
  close(): void {
    for (const actor of this.#actors.splice(0)) actor.tell({ type: 'release' });
  }

  #settled(): Promise<void> {
    return this.#until(() => this.#actors.every(({ viewSize, leased }) => leased && viewSize === this.#actors.length));
  }

  #until(holds: () => boolean): Promise<void> {
    return this.#conditions.until(holds, { timeoutMs: STEP_TIMEOUT_MS }, 'a step of the rehearsal');
  }
}
