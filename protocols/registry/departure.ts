import type { Layer } from '../layer.ts';
import { costOfBatch } from './replica.ts';
import { MAX_BACKLOG_BYTES } from './uploads.ts';

/** What keeps a member from leaving. */
export interface Duties {
  /** The log is frozen, or some operation of this member's has yet to be committed or stored. */
  busy(): boolean;
  /** Another member copies the registry, and may be unable to carry on without this one. */
  awaited(): boolean;
}

/** A leaver sees its own operations through, and stays until those who copy the registry can carry on without it. */
export class Departure {
  private readonly layer: Layer;
  private readonly duties: Duties;
  private draining = false;
  private appliedBytes = 0;

  constructor(layer: Layer, duties: Duties) {
    this.layer = layer;
    this.duties = duties;
  }

  begin(): void {
    this.draining = true;
    this.check();
  }

  /** Some copy has got further, so a leaver that waits for it is given more time. */
  onCopying(): void {
    if (this.draining && this.waitsForCopy) this.layer.above.up({ type: 'copying' });
  }

  onApplied(batch: Uint8Array): void {
    if (this.draining) this.appliedBytes += costOfBatch(batch);
  }

  /** Lets the layers below drain once no duty is left. */
  check(): void {
    if (!this.draining || this.waitsForCopy || this.duties.busy()) return;
    this.draining = false;
    this.layer.below.down({ type: 'drain' });
  }

  /** Writes that outrun a copy would keep a leaver for ever. Whoever makes them holds the registry, and stays. */
  private get waitsForCopy(): boolean {
    return this.appliedBytes <= MAX_BACKLOG_BYTES && this.duties.awaited();
  }
}
