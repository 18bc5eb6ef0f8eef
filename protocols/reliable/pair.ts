import type { Lane } from '../frames.ts';
import type { Layer } from '../layer.ts';
import type { Peer } from '../view.ts';
import { Congestion } from './congestion.ts';
import { Inbox } from './inbox.ts';
import { Outbox, type Outlet } from './outbox.ts';
import type { Paths } from './paths.ts';
import type { Joiner } from './segments.ts';

/** The layer that the streams belong to. */
export type Streams = Layer & { readonly paths: Paths };

/** A stream between two processes. Its number keeps it apart from earlier ones between the same two. */
export interface Route {
  readonly lane: Lane;
  readonly peer: Peer;
  readonly stream: number;
}

export function outboxTo(
  { context, paths }: Streams,
  { lane, peer, stream }: Route,
  listener: Pick<Outlet, 'viewId' | 'progressed' | 'stalled'>,
): Outbox {
  const path = paths.to(peer);
  const held = () => lane === 'direct' && paths.backlogged.has(peer.id);
  return new Outbox(context, [path], {
    ...listener,
    lane,
    stream,
    congestion: new Congestion(path.roundTrip, context.settings.windowBytes),
    room: (waitingBytes) => path.roomFor(waitingBytes, lane === 'direct'),
    transmit: (segment, [reader]) => reader?.send(segment),
    held,
    isBacklogged: held,
  });
}

export function inboxFrom(layer: Streams, { lane, peer, stream }: Route, joiner: Joiner): Inbox {
  return new Inbox(layer.context, joiner, (progress) => {
    const full = layer.paths.backlogged.has(layer.context.self.id);
    layer.sendFrame(peer, { type: 'ack', lane, stream, multicast: false, full, ...progress });
  });
}
