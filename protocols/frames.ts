import { bytes, flag, integer, list, type Of, oneOf, optional, real, text, variants } from './shape.ts';
import { peerShape } from './view.ts';

const lane = oneOf('group', 'direct', 'control');
export type Lane = Of<typeof lane>;

const FRAMES = {
  // discovery
  announce: { view: integer, primary: flag, size: integer, bornMs: real },
  refer: { address: text },
  // failure
  ping: { view: integer },
  pong: { view: integer, shun: flag },
  // reliable
  segment: { view: integer, lane, stream: integer, seq: integer, stable: integer, probe: flag, bytes },
  ack: { lane, stream: integer, next: integer, missing: list(integer), multicast: flag, full: flag },
  stable: { view: integer, stable: integer },
  fetch: { view: integer, origin: text, missing: list(integer) },
  relay: { view: integer, origin: text, seq: integer, bytes },
  // membership
  reconsider: { view: integer },
  complaint: { view: integer, about: text },
  trial: { member: text, route: list(peerShape) },
  goodbye: {},
  // primary
  renew: { view: integer, sentAt: real },
  backing: { view: integer, sentAt: real, askedAt: real, urgent: flag, foundingMs: optional(real) },
  grant: { view: integer, askedAt: real, forMs: real, foundingMs: optional(real) },
  petition: { view: integer, force: flag, add: optional(text), remove: optional(text), voters: optional(list(text)) },
};

/** All that a packet can carry. Any frame may be lost. `view` is always the id of its sender's view. */
export const frameShape = variants(FRAMES);

/** Whether this is a frame that a later release has added. It is skipped, and the rest of its packet counts. */
export function isUnknownFrame(value: unknown): boolean {
  const type = (value as { type?: unknown } | null | undefined)?.type;
  return typeof type === 'string' && !Object.hasOwn(FRAMES, type);
}

export type Frame = Of<typeof frameShape>;
export type FrameOf<T extends Frame['type']> = Extract<Frame, { type: T }>;
