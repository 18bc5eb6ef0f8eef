import type { Context } from './context.ts';
import type { Down, Up } from './events.ts';
import type { Frame } from './frames.ts';
import type { Peer } from './view.ts';

/** A layer takes the events that are meant for it, and passes on the rest. */
export class Layer {
  /** The next layer toward the application. The stack sets it. */
  above!: { up(event: Up): void };
  /** The next layer toward the network. The stack sets it. */
  below!: { down(event: Down): void };
  /** Time, timers, the log and the settings, which all layers of a stack share. */
  readonly context: Context;

  constructor(context: Context) {
    this.context = context;
  }

  /** Takes an event from the layer below. By default it passes it on. */
  up(event: Up): void {
    this.above.up(event);
  }

  /** Takes an event from the layer above. By default it passes it on. */
  down(event: Down): void {
    this.below.down(event);
  }

  /** Sends one frame down to the transport, with no repair if it is lost. */
  sendFrame(to: Peer, frame: Frame): void {
    this.below.down({ type: 'send-frame', to, frame });
  }
}

/** A layer as the `stack` option lists it. Each channel makes its own instance. */
export type LayerClass = new (context: Context) => Layer;
