// Layers that each break a guarantee, to show that the campaign notices.
import { Layer } from 'coterie';

export const SABOTAGE = {
  /** X1: a lease lasts longer than the others wait for it. */
  leases: class extends Layer {
    up(event) {
      super.up(event.type === 'lease' ? { ...event, until: event.until + 1000 * this.context.timeoutMs } : event);
    }
  },
  /** M1: one message in ten is lost. */
  messages: class extends Layer {
    count = 0;
    up(event) {
      if (event.type !== 'message' || ++this.count % 10 !== 0) super.up(event);
    }
  },
  /** R1: additions count double. */
  counter: class extends Layer {
    down(event) {
      const [kind, key, amount] = event.operation ?? [];
      super.down(kind === 'add' ? { ...event, operation: [kind, key, 2 * amount] } : event);
    }
  },
};
