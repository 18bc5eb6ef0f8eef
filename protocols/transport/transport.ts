import type { DropReason } from '../counters.ts';
import type { Down, DownOf, Up, UpOf } from '../events.ts';
import type { Frame } from '../frames.ts';
import type { Cipher } from '../host.ts';
import { Layer } from '../layer.ts';
import { idsOf, type Peer } from '../view.ts';
import { ANYONE, decodeFrames, encodeFrame, HEADER_BYTES, readHeader, TAG_BYTES, writeHeader } from './packet.ts';
import { Senders } from './senders.ts';

interface Bundle {
  readonly to: Peer;
  readonly frames: Uint8Array[];
  bytes: number;
}

/** Turns frames into sealed packets, and back. The frames of one turn share packets, so bundling adds no delay. */
export class Transport extends Layer {
  private readonly cipher = this.context.host.keyring.ciphersOf(this.context.self.id)[0] as Cipher;
  private readonly senders = new Senders(this.context.host.keyring);
  private readonly bundles = new Map<string, Bundle>();
  private readonly room = this.context.settings.maxDatagramBytes - HEADER_BYTES - TAG_BYTES;
  private sharedCounter = 0;
  private directCounter = 0;

  private readonly flush = this.context.job(() => {
    for (const bundle of this.bundles.values()) this.transmit(bundle);
    this.bundles.clear();
  }, 'last');

  override down(event: Down): void {
    if (event.type === 'send-frame') this.bundle(event.to, event.frame);
    else if (event.type === 'broadcast') this.broadcast(event);
    else if (event.type === 'install') this.senders.members = new Set(idsOf(event.view.members));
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
    for (const frame of frames) this.above.up({ type: 'frame', frame, from, multicast });
    return undefined;
  }

  private bundle(to: Peer, frame: Frame): void {
    const encoded = encodeFrame(frame);
    const open = this.bundles.get(to.id);
    if (open && open.bytes + encoded.length <= this.room) {
      open.frames.push(encoded);
      open.bytes += encoded.length;
      return;
    }
    if (open) this.transmit(open);
    this.bundles.set(to.id, { to, frames: [encoded], bytes: encoded.length });
    this.flush();
  }

  private transmit({ to, frames, bytes }: Bundle): void {
    const body = frames.length === 1 ? (frames[0] as Uint8Array) : Buffer.concat(frames, bytes);
    this.context.counters.packetsSent++;
    this.context.host.send(to.address, this.seal(to.id, body));
  }

  private broadcast({ frame, multicast, addresses }: DownOf<'broadcast'>): void {
    const { host, counters } = this.context;
    const body = encodeFrame(frame);
    counters.packetsSent += addresses.length + Number(multicast);
    if (multicast) host.multicast(this.seal(ANYONE, body));
    if (addresses.length === 0) return;
    // Sealed again, or whoever hears both would take the second for a replay.
    const packet = this.seal(ANYONE, body);
    for (const address of addresses) host.send(address, packet);
  }

  private seal(recipient: string, body: Uint8Array): Uint8Array[] {
    const { self, host } = this.context;
    const counter = recipient === ANYONE ? this.sharedCounter++ : this.directCounter++;
    const header = writeHeader({ clusterTag: host.keyring.clusterTag, sender: self.id, recipient, counter });
    return this.cipher.seal(header, body);
  }
}
