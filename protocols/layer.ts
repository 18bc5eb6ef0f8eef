import type { Context } from './context.ts';
import type { Down, Up } from './events.ts';
import type { Frame } from './frames.ts';
import type { Peer } from './view.ts';

/** A layer takes the events that are meant for it, and passes on the rest. */
export class Layer {
  above!: { up(event: Up): void };
  below!: { down(event: Down): void };
  readonly context: Context;

  constructor(context: Context) {
    this.context = context;
  }

  up(event: Up): void {
    this.above.up(event);
  }

  down(event: Down): void {
    this.below.down(event);
  }

  sendFrame(to: Peer, frame: Frame): void {
    this.below.down({ type: 'send-frame', to, frame });
  }
}

export type LayerClass = new (context: Context) => Layer;
