// Layers that show a test what arrives at each member, so that a fault can strike at an exact step of the protocol.
import { decode } from '../../protocols/codec.ts';
import { TOPIC } from '../../protocols/events.ts';
import { Membership } from '../../protocols/membership/membership.ts';
import { Transport } from '../../protocols/transport/transport.ts';
import { Layer } from '../../src/index.ts';

/** Members are given by name. */
export class Wiretap {
  /** A frame arrives. Returning false loses it, as the network might. */
  onFrame: (arrival: { at: string; from: string; frame }) => unknown = () => {};
  /** A message of membership or of the registry arrives, and is about to be acted on. */
  onMessage: (arrival: { at: string; from: string; message }) => void = () => {};
  readonly names = new Map<string, string>();
  readonly #entrances = new Map<string, Layer>();

  /** Runs `action` just before the first message of this type that arrives at this member. */
  before(at: string, type: string, action: () => void) {
    this.onMessage = (arrival) => {
      if (arrival.at !== at || arrival.message.type !== type) return;
      this.onMessage = () => {};
      action();
    };
  }

  /** Hands a member a frame that has been long on its way. */
  inject(at: string, from, frame) {
    const { context, above } = this.#entrances.get(at);
    context.turn(() => above.up({ type: 'frame', frame, from, multicast: false }));
  }

  /** For the option `stack`. */
  readonly stack = (layers) => {
    const tap = this;
    class Frames extends Layer {
      constructor(context) {
        super(context);
        tap.names.set(context.self.id, context.self.name);
        tap.#entrances.set(context.self.name, this);
      }
      up(event) {
        const at = this.context.self.name;
        if (tap.onFrame({ at, from: tap.names.get(event.from.id), frame: event.frame }) !== false) super.up(event);
      }
    }
    class Messages extends Layer {
      up(event) {
        if (event.type === 'control' || (event.type === 'message' && event.topic === TOPIC.registry)) {
          const message = decode(event.body);
          tap.onMessage({ at: this.context.self.name, from: tap.names.get(event.from.id), message });
        }
        super.up(event);
      }
    }
    return layers.flatMap((layer) =>
      layer === Transport ? [layer, Frames] : layer === Membership ? [Messages, layer] : layer,
    );
  };
}
