import { hash } from 'node:crypto';

/** The digest of an empty log. */
export const EMPTY_DIGEST = 0;
const DIGEST_BYTES = 6;

/** The digest of a log, from that of all but its last batch. Two logs count as the same only if their digests do. */
export function digestAfter(previous: number, batch: Uint8Array): number {
  const input = Buffer.allocUnsafe(DIGEST_BYTES + batch.length);
  input.writeUIntBE(previous, 0, DIGEST_BYTES);
  input.set(batch, DIGEST_BYTES);
  return Number.parseInt(hash('sha256', input).slice(0, 2 * DIGEST_BYTES), 16);
}

/** A digest for a state that comes with no log. */
export function seedDigest(founding: string, index: number): number {
  return digestAfter(EMPTY_DIGEST, Buffer.from(`${founding} ${index}`));
}

/** This member's committed log differs from the cluster's. It stops the stack, which leaves the disk as it is. */
export class Diverged extends Error {
  constructor(index: number) {
    super(`This member's copy of the registry differs from the cluster's at batch ${index}`);
  }
}
