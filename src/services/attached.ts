import { Pacer } from './pacer.ts';
import type { AnyChannel } from './service.ts';

/** This many services close within the call to the channel's `close()`. The rest keep their terms until their turn. */
const CLOSED_AT_ONCE = 64;

interface Closable {
  close(): Promise<void>;
}

const attachedTo = new WeakMap<AnyChannel, Attached>();

/** As `channel.attach`, but thousands of services close over many turns of the event loop. */
export function attachPaced(channel: AnyChannel, service: Closable): () => void {
  const attached = attachedTo.get(channel) ?? new Attached(channel);
  attachedTo.set(channel, attached);
  // Each time, since it throws once the channel is closing.
  channel.attach(attached);
  attached.services.add(service);
  return () => void attached.services.delete(service);
}

class Attached implements Closable {
  readonly services = new Set<Closable>();
  readonly #pacer: Pacer;

  constructor(channel: AnyChannel) {
    this.#pacer = Pacer.of(channel);
  }

  async close(): Promise<void> {
    const closing: Promise<void>[] = [];
    for (const service of this.services) {
      if (closing.length >= CLOSED_AT_ONCE) await this.#pacer.turn();
      // One that fails to stop holds up no other.
      closing.push(service.close().catch(() => {}));
    }
    await Promise.all(closing);
  }
}
