import { zeroCounters } from '../../protocols/counters.ts';
import type { Down, DownOf, Up } from '../../protocols/events.ts';
import type { Host } from '../../protocols/host.ts';
import { predecessorOn } from '../../protocols/primary/history.ts';
import { Diverged } from '../../protocols/registry/digest.ts';
import { PROTOCOLS } from '../../protocols/settings.ts';
import { Stack } from '../../protocols/stack.ts';
import { HUNG_DISK_MS } from '../../protocols/sync.ts';
import type { View } from '../../protocols/view.ts';
import {
  type Batch,
  type Command,
  type Notice,
  OVERHEAD_WEIGHT,
  REPORT_WEIGHT,
  type Setup,
  WINDOW_WEIGHT,
} from '../channel/boundary.ts';
import { channelClosed } from '../channel/operations.ts';
import type { Endpoint, Opening } from '../channel/platform.ts';
import type { Member } from '../channel/view.ts';
import { CoterieError } from '../common/errors.ts';
import { Backlog } from './backlog.ts';
import { LeaseIssuer } from './lease-issuer.ts';
import { PausableClock } from './pausable.ts';
import { StandIn } from './stand-in.ts';
import { Watchdog } from './watchdog.ts';

/** What exists while the stack runs. */
interface Running {
  readonly stack: Stack;
  readonly clock: PausableClock;
  readonly leases: LeaseIssuer;
  readonly watchdog: Watchdog;
}

/** The stack's side of the boundary: one member's stack on its endpoint. It never waits for the application. */
export class StackRunner {
  readonly #setup: Setup;
  readonly #post: (batch: Batch) => void;
  readonly #counters = zeroCounters();
  readonly #backlog = new Backlog();
  readonly #standIn: StandIn;
  readonly #halting = new AbortController();
  /** For the next batch. The application runs user code on these, so none may reach it while a layer is in mid-step. */
  #notices: Notice[] = [];
  #endpoint: Endpoint | undefined;
  #running: Running | undefined;
  #takenWeight = 0;
  #backlogFull = false;
  /** By id: the view in which each member last joined this one. */
  #joinedIn = new Map<string, number>();
  #seenView = -Infinity;

  constructor(setup: Setup, open: (opening: Opening) => Promise<Endpoint>, post: (batch: Batch) => void) {
    this.#setup = setup;
    this.#post = post;
    this.#standIn = new StandIn(setup.id, (event) => this.#down(event));
    const receive: Opening['receive'] = (...packet) => {
      if (!this.#running?.clock.paused) this.#running?.stack.receive(...packet);
    };
    open({ ...setup, receive, signal: this.#halting.signal, fail: (error) => this.fail(error) }).then(
      (endpoint) => {
        this.#endpoint = endpoint;
        this.#notify({ type: 'opened', address: endpoint.address, counters: this.#counters });
      },
      (error) => this.#notify({ type: 'not-opened', error }),
    );
  }

  /** Whether the application has stopped taking turns. */
  get blocked(): boolean {
    const state = this.#running?.watchdog.state;
    return state === 'blocked' || state === 'hung';
  }

  /** Carries out a command of the application's. */
  take(command: Command): void {
    switch (command.type) {
      case 'send':
      case 'send-total':
        return this.#send(command);
      case 'handed':
        this.#backlog.onHanded(command.weight);
        return this.#flush();
      case 'seen':
        this.#seenView = command.view;
        return;
      case 'answer':
        return this.#running?.watchdog.onAnswer(command.behindMs);
      case 'yield':
        return this.#standIn.offer(command.key, command.claim);
      case 'start':
        return this.#start(command.self);
      case 'halt':
        return this.#halt();
      case 'release':
        return this.#release();
      default:
        this.#down(command);
    }
  }

  /** Falls silent and ends the lease. The sockets stay open until the application has stopped what it runs. */
  fail(error: CoterieError): void {
    if (this.#halted) return;
    this.#halt();
    this.#notify({ type: 'failed', error });
  }

  get #halted(): boolean {
    return this.#halting.signal.aborted;
  }

  #start(self: Member): void {
    if (!this.#endpoint || this.#halted) return;
    const { host, multicast, maxDatagramBytes, windowBytes } = this.#endpoint;
    const { config } = this.#setup;
    const { quorum, failureTimeoutMs, arbiterLeaseMs } = config;
    const clock = new PausableClock(host.clock);
    const environment = {
      self: { ...self, protocols: PROTOCOLS, disk: host.journal?.id, predecessor: predecessorOn(host.journal) },
      settings: { quorum, failureTimeoutMs, arbiterLeaseMs, multicast, maxDatagramBytes, windowBytes },
      host: { ...host, clock } satisfies Host,
      log: config.logger,
      counters: this.#counters,
      onSettled: () => this.#flush(),
      onFailure: (cause: unknown) => this.fail(stackFailure(cause, config.dataDir)),
      onHungDisk: () => this.fail(new CoterieError('DISK', `The disk has not finished a write in ${HUNG_DISK_MS} ms`)),
    };
    this.#running = {
      stack: new Stack(environment, config.layers, (event) => this.#onEvent(event)),
      clock,
      leases: new LeaseIssuer(clock, {
        onIssued: ({ memory }) => this.#backlog.add({ type: 'lease', cell: memory }),
        onRevoked: (why) => this.#notices.push({ type: 'revoked', why }),
      }),
      watchdog: new Watchdog(host.clock, config, {
        probe: () => this.#notify({ type: 'probe', counters: this.#counters }),
        onStall: () => void this.#counters.stalls++,
        review: () => this.#reviewApplication(),
      }),
    };
    this.#down({ type: 'start' });
  }

  #down(event: Down): void {
    this.#running?.stack.down(event);
  }

  #send(event: DownOf<'send' | 'send-total'>): void {
    // The recipient has been away since the application last looked. Earlier messages to it are lost, so this one is too.
    const stale = event.type === 'send' && (this.#joinedIn.get(event.to ?? '') ?? -Infinity) > this.#seenView;
    if (!stale) this.#down(event);
    this.#takenWeight += OVERHEAD_WEIGHT + event.body.length;
    if (this.#takenWeight < REPORT_WEIGHT) return;
    this.#backlog.add({ type: 'taken', weight: this.#takenWeight });
    this.#takenWeight = 0;
    this.#endpoint?.host.defer(() => this.#flush());
  }

  #onEvent(event: Up): void {
    const backlog = this.#backlog;
    switch (event.type) {
      case 'message':
        return backlog.addMessage(event);
      case 'applied':
        return backlog.addApplied(event.changes, this.#standIn.onApplied(event.store, event.outcomes));
      case 'pressure':
        this.#notify(event);
        return event.full ? undefined : backlog.add({ type: 'resume', queue: event.queue });
      case 'lease':
        return this.#running?.leases.setDeadline(event.until);
      case 'current':
        return this.#running?.leases.setRegistryCurrent(true);
      case 'view':
        this.#onView(event.view);
        return backlog.add(event);
      case 'refused':
      case 'copying':
      case 'drained':
      case 'left':
        return backlog.add(event);
    }
  }

  #onView(view: View): void {
    this.#running?.leases.setRegistryCurrent(false);
    this.#joinedIn = new Map(view.members.map(({ id }) => [id, this.#joinedIn.get(id) ?? view.id]));
  }

  /** An application that hangs takes its stack with it: to the others, the member is then a paused process. */
  #reviewApplication(): void {
    if (!this.#running) return;
    const { watchdog, clock, leases } = this.#running;
    const { config, name } = this.#setup;
    if (watchdog.state === 'hung' && !clock.paused) {
      const why = `The application was blocked for more than maxBlockedMs (${config.maxBlockedMs})`;
      leases.withhold(why);
      clock.pause();
      config.logger.warn({ member: name }, `${why}, so the others go on without this member until it is back`);
      this.#flush();
    } else if (watchdog.state !== 'hung' && clock.paused) {
      leases.resume();
      clock.resume();
    }
    this.#standIn.review(watchdog.state);
  }

  #flush(): void {
    if (this.#halted) return;
    const [notices, deliveries] = [this.#notices, this.#backlog.take()];
    const full = this.#backlog.messageWeight > (this.#backlogFull ? WINDOW_WEIGHT / 2 : WINDOW_WEIGHT);
    if (full !== this.#backlogFull) {
      this.#backlogFull = full;
      this.#down({ type: 'backlog', full });
    }
    if (notices.length + deliveries.length === 0) return;
    this.#notices = [];
    this.#post({ notices, deliveries });
  }

  #notify(notice: Notice): void {
    this.#post({ notices: [notice], deliveries: [] });
  }

  #halt(): void {
    const running = this.#running;
    this.#halting.abort(channelClosed());
    this.#running = undefined;
    running?.stack.stop();
    running?.watchdog.stop();
    running?.leases.withhold('The channel was closed');
  }

  #release(): void {
    const done = (error?: Error) => this.#notify({ type: 'released', error });
    this.#halt();
    this.#endpoint?.close().then(() => done(), done);
  }
}

function stackFailure(cause: unknown, dataDir: string | undefined): CoterieError {
  if (!(cause instanceof Diverged)) {
    return new CoterieError('INTERNAL', `The protocol stack failed: ${cause}`, { cause });
  }
  const help = dataDir
    ? `Its data folder ${dataDir} is left as it is, and may hold writes that the cluster lacks. Was a voter started from an old copy?`
    : 'Start it again, and report this as a fault in Coterie';
  return new CoterieError('DIVERGED', `${cause.message}, so it acts no more. ${help}`, { cause });
}
