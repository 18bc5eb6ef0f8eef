import { bytes, flag, integer, list, type Of, oneOf, optional, real, struct, text, variants } from './shape.ts';
import { peerShape } from './view.ts';

/** The kinds of stream. Their order is part of the packet format. */
export const LANES = ['group', 'direct', 'control'] as const;
const lane = oneOf(...LANES);
export type Lane = Of<typeof lane>;

const range = struct({ from: integer, to: integer });
/** The bytes of a stream from one offset up to another. */
export type Range = Of<typeof range>;

const FRAMES = {
  // transport
  part: { whole: integer, index: integer, count: integer, bytes },
  // discovery
  announce: { view: integer, primary: flag, size: integer, bornMs: real },
  refer: { address: text },
  /** The sender is in a primary view. */
  occupied: {},
  // failure
  ping: { view: integer },
  pong: { view: integer, shun: flag },
  // reliable
  segment: {
    view: integer,
    lane,
    stream: integer,
    offset: integer,
    /** Every reader has all before this. */
    stable: integer,
    /** How long a repair may take. */
    retryMs: integer,
    /** Acknowledge at once. */
    ask: flag,
    probe: flag,
    bytes,
  },
  ack: {
    lane,
    stream: integer,
    /** The first byte that has not come, the one after the last that has, and how many have. */
    next: integer,
    end: integer,
    got: integer,
    /** How long ago that last one came. */
    delayMs: integer,
    missing: list(range),
    multicast: flag,
    /** The reader's backlog is full. */
    full: flag,
  },
  stable: { view: integer, stable: integer },
  'ask-stable': { view: integer },
  fetch: { view: integer, origin: text, missing: list(range), small: flag },
  relay: { view: integer, origin: text, offset: integer, bytes },
  /** It is padded to fill a packet of `size`. */
  sounding: { search: integer, sentAt: real, size: integer },
  echo: { search: integer, sentAt: real, size: integer, multicast: flag },
  // membership
  reconsider: { view: integer },
  complaint: { view: integer, about: text },
  trial: { member: text, route: list(peerShape), padding: bytes },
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
