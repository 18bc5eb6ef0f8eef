import { type Counters, HUNG_DISK_MS } from '../../protocols/context.ts';
import type { Down, Up } from '../../protocols/events.ts';
import { predecessorOn } from '../../protocols/primary/chronicle.ts';
import { Stack } from '../../protocols/stack.ts';
import { CoterieError } from '../errors.ts';
import type { Config } from './config.ts';
import type { Endpoint } from './platform.ts';
import type { Member } from './view.ts';

export interface ConnectionListener {
  /** In mid-step, so it must run no user code. */
  onPressure(queue: string, full: boolean): void;
  onEvent(event: Up): void;
  onFailure(error: CoterieError): void;
}

/** A stack on an endpoint. It holds the stack's events back until no layer is in mid-step, as user code runs on them. */
export class Connection {
  readonly stack: Stack;
  readonly #listener: ConnectionListener;
  #events: Up[] = [];
  #dispatching = false;

  constructor(self: Member, config: Config, endpoint: Endpoint, counters: Counters, listener: ConnectionListener) {
    const { host, multicast, maxDatagramBytes, windowBytes } = endpoint;
    const { quorum, failureTimeoutMs } = config;
    this.#listener = listener;
    const environment = {
      self: { ...self, disk: host.journal?.id, predecessor: predecessorOn(host.journal) },
      settings: { quorum, failureTimeoutMs, multicast, maxDatagramBytes, windowBytes },
      host,
      log: config.logger,
      counters,
      onSettled: () => this.dispatch(),
      onFailure: (cause: unknown) =>
        listener.onFailure(new CoterieError('INTERNAL', `The protocol stack failed: ${cause}`, { cause })),
      onHungDisk: () =>
        listener.onFailure(new CoterieError('DISK', `The disk has not finished a write in ${HUNG_DISK_MS} ms`)),
    };
    this.stack = new Stack(environment, config.layers, (event) => {
      if (event.type === 'pressure') listener.onPressure(event.queue, event.full);
      this.#events.push(event);
    });
  }

  readonly down = (event: Down): void => this.stack.down(event);

  dispatch(): void {
    if (this.#dispatching) return;
    this.#dispatching = true;
    try {
      while (this.#events.length > 0) {
        const events = this.#events;
        this.#events = [];
        for (const event of events) this.#listener.onEvent(event);
      }
    } finally {
      this.#dispatching = false;
    }
  }
}
