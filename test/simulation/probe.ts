// Layers that follow each member through a ballot, so that a fault can strike at an exact step.
import { Membership } from '../../protocols/membership/membership.ts';
import { Transport } from '../../protocols/transport/transport.ts';
import { Layer } from '../../src/index.ts';

/** A line of the `debug` log. Members are given by name. */
export interface BallotStep {
  member: string;
  proposer: string;
  ballot: number;
  size: number;
  step: 'prepare' | 'report' | 'reconcile' | 'attempt' | 'record' | 'install';
}

/** The lowest layer but the transport. It can keep back what the member sends. */
class Valve extends Layer {
  held;
  passed = 0;
  readonly opener = this.context.timer(() => {
    const { held = [] } = this;
    this.held = undefined;
    for (const event of held) this.down(event);
  });

  down(event) {
    const isFrame = event.type === 'send-frame' || event.type === 'broadcast';
    if (isFrame && this.held) return void this.held.push(event);
    if (isFrame) this.passed++;
    this.below.down(event);
  }
}

export class Probe {
  /** All steps so far, of all members. */
  readonly steps: BallotStep[] = [];
  /** Called in the middle of the step, before any of its packets has left. */
  onStep: (step: BallotStep) => void = () => {};
  readonly #valves = new Map();
  readonly #tops = new Map<string, Layer>();

  /** Keeps back what the member sends from now on, until the result is called. */
  hold(name: string): () => void {
    const valve = this.#valves.get(name);
    valve.held ??= [];
    return () => valve.opener.set(0);
  }

  /** How many frames the member has sent. */
  framesSentBy(name: string): number {
    return this.#valves.get(name).passed;
  }

  /** Calls back in the turn in which the member answers for what it has written so far. */
  whenSynced(name: string, callback: () => void) {
    this.#valves.get(name).context.whenSynced(callback);
  }

  /** The member says its farewell now, as at the end of a `close()` whose waits have run out. */
  leave(name: string) {
    const top = this.#tops.get(name);
    top.context.turn(() => top.down({ type: 'leave' }));
  }

  /** The member asks for a new view of the same members. */
  reconsider(name: string) {
    const top = this.#tops.get(name);
    top.context.turn(() => top.down({ type: 'reconsider' }));
  }

  /** The member suspects another now, as it may at any time for a bad link. */
  suspect(name: string, id: string) {
    let layer: Layer = this.#tops.get(name);
    while (!(layer instanceof Membership)) layer = layer.below as Layer;
    layer.context.turn(() => layer.suspect(id, 'link'));
  }

  /** For the option `stack`. */
  readonly stack = (layers) => {
    const probe = this;
    // These are called with `new`. A class for each member would give the engine new shapes to compile for in each run.
    function valve(context) {
      const { log, self } = context;
      const debug = (fields, message) => {
        log.debug(fields, message);
        if (!fields.step) return;
        probe.steps.push(fields);
        probe.onStep(fields);
      };
      context.log = { info: log.info.bind(log), warn: log.warn.bind(log), error: log.error.bind(log), debug };
      return probe.#valves.set(self.name, new Valve(context)).get(self.name);
    }
    function top(context) {
      return probe.#tops.set(context.self.name, new Layer(context)).get(context.self.name);
    }
    return [...layers.flatMap((layer) => (layer === Transport ? [layer, valve] : layer)), top];
  };
}
