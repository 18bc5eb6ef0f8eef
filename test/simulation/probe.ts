// Layers that follow each member through a ballot, so that a fault can strike at an exact step.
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

  /** Calls back in the turn in which the member answers for what it has written so far. */
  whenSynced(name: string, callback: () => void) {
    this.#valves.get(name).context.whenSynced(callback);
  }

  /** The member says its farewell now, as at the end of a `close()` whose waits have run out. */
  leave(name: string) {
    const top = this.#tops.get(name);
    top.context.turn(() => top.down({ type: 'leave' }));
  }

  /** For the option `stack`. */
  readonly stack = (layers) => {
    const probe = this;
    class Valve extends Layer {
      held;
      readonly opener = this.context.timer(() => {
        const { held = [] } = this;
        this.held = undefined;
        for (const event of held) this.down(event);
      });

      constructor(context) {
        super(context);
        probe.#valves.set(context.self.name, this);
        const { log } = context;
        const debug = (fields, message) => {
          log.debug(fields, message);
          if (!fields.step) return;
          probe.steps.push(fields);
          probe.onStep(fields);
        };
        context.log = Object.create(log, { debug: { value: debug } });
      }

      down(event) {
        if (this.held && (event.type === 'send-frame' || event.type === 'broadcast')) this.held.push(event);
        else super.down(event);
      }
    }
    class Top extends Layer {
      constructor(context) {
        super(context);
        probe.#tops.set(context.self.name, this);
      }
    }
    return [...layers.flatMap((layer) => (layer === Transport ? [layer, Valve] : layer)), Top];
  };
}
