import { Context, type Environment } from './context.ts';
import { Discovery } from './discovery/discovery.ts';
import type { Down, Up } from './events.ts';
import { Failure } from './failure/failure.ts';
import type { Layer, LayerClass } from './layer.ts';
import { Membership } from './membership/membership.ts';
import { Order } from './order/order.ts';
import { Primary } from './primary/primary.ts';
import { Registry } from './registry/registry.ts';
import { Reliable } from './reliable/reliable.ts';
import { Transport } from './transport/transport.ts';

/** From the network up. */
export const defaultLayers: readonly LayerClass[] = Object.freeze([
  Transport,
  Discovery,
  Failure,
  Reliable,
  Membership,
  Primary,
  Order,
  Registry,
]);

/** One member's layers, chained together. */
export class Stack {
  private readonly context: Context;
  private readonly bottom: Layer;
  private readonly top: Layer;

  constructor(environment: Environment, classes: readonly LayerClass[], deliver: (event: Up) => void) {
    this.context = new Context(environment);
    const layers = classes.map((Class) => new Class(this.context));
    layers.forEach((layer, index) => {
      layer.below = layers[index - 1] ?? { down: () => {} };
      layer.above = layers[index + 1] ?? { up: deliver };
    });
    // A view change is no stream of events: the ballot calls these layers as functions.
    const [reliable, membership, primary, registry] = [
      layers.find((layer) => layer instanceof Reliable),
      layers.find((layer) => layer instanceof Membership),
      layers.find((layer) => layer instanceof Primary),
      layers.find((layer) => layer instanceof Registry),
    ];
    if (registry) primary?.attach(registry);
    if (reliable && primary) membership?.attach(reliable, primary);
    this.bottom = layers[0] as Layer;
    this.top = layers.at(-1) as Layer;
  }

  receive(packet: Uint8Array, address: string, multicast: boolean): void {
    this.context.heard = true;
    this.context.turn(() => this.bottom.up({ type: 'packet', packet, address, multicast }));
  }

  down(event: Down): void {
    try {
      this.top.down(event);
    } catch (error) {
      this.context.fail(error);
    }
    this.context.requestTurn();
  }

  stop(): void {
    this.context.stop();
  }
}
