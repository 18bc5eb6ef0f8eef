import type { Merged, Saved } from './messages.ts';

/** How far a storage's ceiling is set above the tokens in use. */
export const CEILING_SPAN = 2 ** 21;
/** More versions than the batches that await their commit can use up. Closer to the ceiling, no batch is begun. */
export const CEILING_RESERVE = CEILING_SPAN / 4;

export type UnsavedState = readonly [saved: Saved, floor: number, keys: readonly (readonly [string, number])[]];

/**
 * What the storage lacks. It is part of the replicated state, so any member can write it out, and each can tell which
 * of its outcomes must wait. With no storage it stays empty.
 */
export class Unsaved {
  savedVersion = 0;
  /** Zero with no storage. */
  ceiling = 0;
  /** Versions are to go on above this, as soon as the ceiling allows. */
  floor = 0;
  /** The keys of lasting entries that have changed, with the version of the change, oldest first. */
  private keys = new Map<string, number>();
  private newest = 0;

  get state(): UnsavedState | undefined {
    return this.ceiling > 0 ? [[this.savedVersion, this.ceiling], this.floor, [...this.keys]] : undefined;
  }

  /** The storage is up to date once it has reached this version. */
  get wanted(): number {
    return Math.max(this.savedVersion, this.newest, this.floor);
  }

  get allowedFloor(): number {
    return this.ceiling === 0 || this.floor < this.ceiling - CEILING_RESERVE ? this.floor : 0;
  }

  load([[savedVersion, ceiling], floor, keys]: UnsavedState): void {
    Object.assign(this, { savedVersion, ceiling, floor });
    this.keys = new Map(keys);
    this.newest = keys.at(-1)?.[1] ?? 0;
  }

  advance(token: number): void {
    this.floor = Math.max(this.floor, token);
  }

  onChange(key: string, version: number): void {
    if (this.ceiling === 0 || version <= this.savedVersion) return;
    this.keys.delete(key);
    this.keys.set(key, version);
    this.newest = version;
  }

  onSaved([version, ceiling]: Saved): void {
    this.savedVersion = Math.max(this.savedVersion, version);
    this.ceiling = Math.max(this.ceiling, ceiling);
    for (const [key, changed] of this.keys) {
      if (changed > version) break;
      this.keys.delete(key);
    }
  }

  keysSince(version: number): string[] {
    const keys: string[] = [];
    for (const [key, changed] of this.keys) if (changed > version) keys.push(key);
    return keys;
  }

  /** The version that the storage must reach before all that the operation wrote or saw is in it; 0 if it has. */
  neededBy(operation: Merged): number {
    if (operation[0] === 'advance') return this.ceiling > 0 && operation[2] > this.savedVersion ? operation[2] : 0;
    if (this.keys.size === 0) return 0;
    let needed = 0;
    for (const key of this.touchedBy(operation)) needed = Math.max(needed, this.keys.get(key) ?? 0);
    return needed;
  }

  private touchedBy(operation: Merged): string[] {
    if (operation[0] === 'write') return [...operation[1], ...operation[2]].map(([key]) => key);
    return operation[0] === 'list'
      ? [...this.keys.keys()].filter((key) => key.startsWith(operation[1]))
      : [operation[1]];
  }
}
