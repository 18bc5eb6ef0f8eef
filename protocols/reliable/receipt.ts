import type { Timer } from '../context.ts';
import type { Peer } from '../view.ts';
import { ACK_DELAY_MS } from './inbox.ts';
import type { Streams } from './pair.ts';

/** Asks a sender, again and again, until it says that all members have the first `count` bytes of its multicasts. */
export class Receipt {
  private readonly sender: Peer;
  private readonly count: number;
  private readonly timer: Timer;

  constructor(layer: Streams, view: number, sender: Peer, count: number) {
    const ask = () => {
      layer.sendFrame(sender, { type: 'ask-stable', view });
      this.timer.set(ACK_DELAY_MS + layer.paths.to(sender).roundTrip.timeoutMs);
    };
    this.sender = sender;
    this.count = count;
    this.timer = layer.context.timer(ask);
    ask();
  }

  /** True until the sender has said so. */
  get awaited(): boolean {
    return this.timer.armed;
  }

  onStable(stable: number, origin: string): void {
    if (origin === this.sender.id && stable >= this.count) this.close();
  }

  close(): void {
    this.timer.cancel();
  }
}
