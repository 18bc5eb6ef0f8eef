import type { Counters } from '../../protocols/counters.ts';
import type { Down, Up } from '../../protocols/events.ts';
import { predecessorOn } from '../../protocols/primary/history.ts';
import { Diverged } from '../../protocols/registry/digest.ts';
import { PROTOCOLS } from '../../protocols/settings.ts';
import { Stack } from '../../protocols/stack.ts';
import { HUNG_DISK_MS } from '../../protocols/sync.ts';
import { CoterieError } from '../common/errors.ts';
import { Conditions, within } from '../common/wait.ts';
import type { Endpoint, Opening, Platform } from './platform.ts';
import type { Member } from './view.ts';

/** In failure time-outs: how long what was sent may take to arrive, and a leave to be heard. */
const DRAIN_TIMEOUTS = 5;
const LEAVE_TIMEOUTS = 0.25;

export interface ConnectionListener {
  /** In mid-step, so it must run no user code. */
  onPressure(queue: string, full: boolean): void;
  onEvent(event: Up): void;
}

function stackFailure(cause: unknown, dataDir: string | undefined): CoterieError {
  if (!(cause instanceof Diverged))
    return new CoterieError('INTERNAL', `The protocol stack failed: ${cause}`, { cause });
  const help = dataDir
    ? `Its data folder ${dataDir} is left as it is, and may hold writes that the cluster lacks. Was a voter started from an old copy?`
    : 'Start it again, and report this as a fault in Coterie';
  return new CoterieError('DIVERGED', `${cause.message}, so it acts no more. ${help}`, { cause });
}

/** A stack on an endpoint. It holds the stack's events back until no layer is in mid-step, as user code runs on them. */
export class Connection {
  readonly opened: Promise<Endpoint>;
  readonly #platform: Platform;
  readonly #opening: Omit<Opening, 'receive'>;
  readonly #listener: ConnectionListener;
  readonly #reached = new Set<Up['type']>();
  readonly #steps: Conditions;
  #stack: Stack | undefined;
  #events: Up[] = [];
  #dispatching = false;

  constructor(platform: Platform, opening: Omit<Opening, 'receive'>, listener: ConnectionListener) {
    this.#platform = platform;
    this.#opening = opening;
    this.#listener = listener;
    this.#steps = new Conditions(platform.clock);
    this.opened = platform.open({
      ...opening,
      receive: (packet, address, multicast) => this.#stack?.receive(packet, address, multicast),
    });
  }

  readonly down = (event: Down): void => this.#stack?.down(event);

  start(self: Member, { host, multicast, maxDatagramBytes, windowBytes }: Endpoint, counters: Counters): void {
    const { config, fail } = this.#opening;
    const { quorum, failureTimeoutMs, arbiterLeaseMs } = config;
    const environment = {
      self: { ...self, protocols: PROTOCOLS, disk: host.journal?.id, predecessor: predecessorOn(host.journal) },
      settings: { quorum, failureTimeoutMs, arbiterLeaseMs, multicast, maxDatagramBytes, windowBytes },
      host,
      log: config.logger,
      counters,
      onSettled: () => this.#dispatch(),
      onFailure: (cause: unknown) => fail(stackFailure(cause, config.dataDir)),
      onHungDisk: () => fail(new CoterieError('DISK', `The disk has not finished a write in ${HUNG_DISK_MS} ms`)),
    };
    this.#stack = new Stack(environment, config.layers, (event) => {
      if (event.type === 'pressure') this.#listener.onPressure(event.queue, event.full);
      this.#events.push(event);
    });
    this.down({ type: 'start' });
  }

  /** Resolves once all that was sent has arrived. `whenSent` calls back when nothing waits above the stack. */
  drain(whenSent: (callback: () => void) => void): Promise<void> {
    whenSent(() => this.down({ type: 'drain' }));
    return this.#reach('drained', DRAIN_TIMEOUTS);
  }

  async leave(): Promise<void> {
    if (!this.#stack) return;
    this.down({ type: 'leave' });
    // Those that do not answer are gone or paused, and will see the exit instead.
    await this.#reach('left', LEAVE_TIMEOUTS).catch(() => {});
  }

  halt(reason: CoterieError): void {
    this.#stack?.stop();
    this.#stack = undefined;
    this.#steps.close(reason);
  }

  async release(): Promise<void> {
    const endpoint = await this.opened.catch(() => undefined);
    if (endpoint) await within(this.#platform.clock, { timeoutMs: HUNG_DISK_MS }, 'closing the disk', endpoint.close());
  }

  #reach(step: 'drained' | 'left', timeouts: number): Promise<void> {
    const timeoutMs = timeouts * this.#opening.config.failureTimeoutMs;
    return this.#steps.until(() => this.#reached.has(step), { timeoutMs }, 'finishing what was sent');
  }

  #dispatch(): void {
    if (this.#dispatching) return;
    this.#dispatching = true;
    try {
      while (this.#events.length > 0) {
        const events = this.#events;
        this.#events = [];
        for (const event of events) {
          // What a failed stack said last cannot be trusted.
          if (!this.#stack) return;
          if (event.type === 'drained' || event.type === 'left') this.#reached.add(event.type);
          else this.#listener.onEvent(event);
        }
      }
    } finally {
      this.#dispatching = false;
    }
    if (this.#reached.size > 0) this.#steps.check();
  }
}
