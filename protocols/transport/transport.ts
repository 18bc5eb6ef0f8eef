import type { Context } from '../context.ts';
import type { DropReason } from '../counters.ts';
import type { Down, DownOf, Up, UpOf } from '../events.ts';
import type { Frame, FrameOf } from '../frames.ts';
import type { Cipher } from '../host.ts';
import { Layer } from '../layer.ts';
import { idsOf, type Peer, type View } from '../view.ts';
import { decodeFrames, encodeFrame } from './framing.ts';
import { ANYONE, PACKET_OVERHEAD_BYTES, readHeader, SMALLEST_PACKET_BYTES, writeHeader } from './packet.ts';
import { Parts } from './parts.ts';
import { Senders } from './senders.ts';

const SMALLEST_ROOM = SMALLEST_PACKET_BYTES - PACKET_OVERHEAD_BYTES;

interface Bundle {
  readonly to: Peer;
  readonly frames: Uint8Array[];
  bytes: number;
  room: number;
}

/** Turns frames into sealed packets, and back. The frames of one turn share packets, so bundling adds no delay. */
export class Transport extends Layer {
  private readonly cipher = this.context.host.keyring.ciphersOf(this.context.self.id)[0] as Cipher;
  private readonly senders = new Senders(this.context.host.keyring);
  private readonly bundles = new Map<string, Bundle>();
  private readonly parts = new Parts();
  /** The addresses of the view's other members. */
  private others: readonly string[] | undefined;
  private sharedCounter = 0;
  private directCounter = 0;

  private readonly flush = this.context.job(() => {
    for (const bundle of this.bundles.values()) this.transmit(bundle);
    this.bundles.clear();
  }, 'last');

  constructor(context: Context) {
    super(context);
    context.host.connections?.accept(context.inTurn((id, body) => this.receivePiped(id, body)));
  }

  override down(event: Down): void {
    if (event.type === 'send-frame') this.send(event);
    else if (event.type === 'broadcast') this.broadcast(event);
    else if (event.type === 'install') this.install(event.view);
  }

  override up(event: Up): void {
    if (event.type !== 'packet') return super.up(event);
    const reason = this.receive(event);
    if (!reason) return;
    this.context.counters.dropped[reason]++;
    if (reason === 'secret') {
      this.context.warnRarely({ from: event.address }, 'Dropped a packet that no secret opens: check COTERIE_SECRET');
    }
  }

  private install({ members }: View): void {
    this.senders.members = new Set(idsOf(members));
    this.others = members.filter(({ id }) => id !== this.context.self.id).map(({ address }) => address);
  }

  private receive({ packet, address, multicast }: UpOf<'packet'>): DropReason | undefined {
    const { self, host, counters } = this.context;
    const header = readHeader(packet);
    if (typeof header === 'string') return header;
    if (header.clusterTag !== host.keyring.clusterTag) return 'cluster';
    // A member hears its own multicasts, which is no fault.
    if (header.sender === self.id) return multicast ? undefined : 'reflected';
    if (header.recipient !== self.id && header.recipient !== ANYONE) return 'misaddressed';
    const body = this.senders.open(packet, header);
    if (header.foreign) {
      if (typeof body !== 'string') this.above.up({ type: 'other-release', address });
      return 'version';
    }
    if (typeof body === 'string') return body;
    const frames = decodeFrames(body);
    if (!frames) return 'malformed';
    counters.packetsReceived++;
    const from = { id: header.sender, address };
    for (const frame of frames) {
      const whole = frame.type === 'part' ? this.join(from.id, frame) : frame;
      if (whole) this.above.up({ type: 'frame', frame: whole, from, multicast });
    }
    return undefined;
  }

  private join(sender: string, part: FrameOf<'part'>): Frame | undefined {
    const encoded = this.parts.join(sender, part, SMALLEST_ROOM);
    return encoded && decodeFrames(encoded)?.find(({ type }) => type !== 'part');
  }

  /** A connection has no address to answer to, so it counts only for the streams between members. */
  private receivePiped(id: string, body: Uint8Array): void {
    const { counters, self } = this.context;
    const frames = id === self.id ? undefined : decodeFrames(body);
    if (!frames) return void counters.dropped.malformed++;
    counters.packetsReceived++;
    for (const frame of frames) {
      if (frame.type !== 'segment' || frame.lane === 'control') continue;
      this.above.up({ type: 'frame', frame, from: { id, address: '' }, multicast: false });
    }
  }

  private send({ to, frame, packetBytes }: DownOf<'send-frame'>): void {
    const encoded = encodeFrame(frame);
    const room = Math.max(SMALLEST_ROOM, (packetBytes ?? 0) - PACKET_OVERHEAD_BYTES);
    if (encoded.length <= room) this.bundle(to, encoded, room);
    else for (const part of this.parts.split(encoded, SMALLEST_ROOM)) this.bundle(to, part, SMALLEST_ROOM);
  }

  private bundle(to: Peer, encoded: Uint8Array, room: number): void {
    const open = this.bundles.get(to.id);
    if (open && open.bytes + encoded.length <= Math.max(open.room, room)) {
      open.frames.push(encoded);
      open.bytes += encoded.length;
      open.room = Math.max(open.room, room);
      return;
    }
    if (open) this.transmit(open);
    this.bundles.set(to.id, { to, frames: [encoded], bytes: encoded.length, room });
    this.flush();
  }

  private transmit({ to, frames, bytes }: Bundle): void {
    const body = frames.length === 1 ? (frames[0] as Uint8Array) : Buffer.concat(frames, bytes);
    this.context.counters.packetsSent++;
    this.context.host.send(to.address, this.seal(to.id, body));
  }

  private broadcast({ frame, multicast, addresses, packetBytes }: DownOf<'broadcast'>): void {
    const { host, counters } = this.context;
    const encoded = encodeFrame(frame);
    for (const body of packetBytes === undefined ? this.parts.split(encoded, SMALLEST_ROOM) : [encoded]) {
      counters.packetsSent += addresses.length + Number(multicast);
      if (multicast) host.multicast(this.seal(ANYONE, body), frame.type === 'announce' ? undefined : this.others);
      if (addresses.length === 0) continue;
      // Sealed again, or whoever hears both would take the second for a replay.
      const packet = this.seal(ANYONE, body);
      for (const address of addresses) host.send(address, packet);
    }
  }

  private seal(recipient: string, body: Uint8Array): Uint8Array[] {
    const { self, host } = this.context;
    const counter = recipient === ANYONE ? this.sharedCounter++ : this.directCounter++;
    const header = writeHeader({ clusterTag: host.keyring.clusterTag, sender: self.id, recipient, counter });
    return this.cipher.seal(header, body);
  }
}
