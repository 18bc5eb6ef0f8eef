import type { Lane } from '../frames.ts';
import type { Layer } from '../layer.ts';
import type { Peer } from '../view.ts';
import { Inbox } from './inbox.ts';
import { Outbox, type Outlet } from './outbox.ts';
import type { Joiner } from './segments.ts';

/** A stream between two processes. Its number keeps it apart from earlier ones between the same two. */
export interface Route {
  readonly lane: Lane;
  readonly peer: Peer;
  readonly stream: number;
}

export function outboxTo(
  layer: Layer,
  { lane, peer, stream }: Route,
  viewId: () => number,
  listener: Omit<Outlet, 'transmit'>,
): Outbox {
  return new Outbox(layer.context, [peer], {
    ...listener,
    // With one reader nobody needs a segment relayed, so each is stable on arrival.
    transmit: ({ seq, probe, bytes }) =>
      layer.sendFrame(peer, { type: 'segment', view: viewId(), lane, stream, seq, stable: seq + 1, probe, bytes }),
  });
}

export function inboxFrom(layer: Layer, { lane, peer, stream }: Route, joiner: Joiner): Inbox {
  return new Inbox(layer.context, joiner, (next, missing) =>
    layer.sendFrame(peer, { type: 'ack', lane, stream, next, missing, multicast: false, full: false }),
  );
}
