// version (1) | cluster tag (4) | sender (16) | recipient (16) | shared (1) | counter (6) | sealed frames | tag (16)
const PACKET_VERSION = 2;
export const ID_LENGTH = 16;
export const HEADER_BYTES = 44;
export const TAG_BYTES = 16;
export const PACKET_OVERHEAD_BYTES = HEADER_BYTES + TAG_BYTES;
/** Every path has to carry this. Only segments, relays and soundings go in larger packets. */
export const SMALLEST_PACKET_BYTES = 512;

/** The recipient of a packet that any member may read. */
export const ANYONE = '*'.repeat(ID_LENGTH);

export interface Header {
  /** The packet is of a release that this one cannot talk to. Its seal still shows who sent it. */
  readonly foreign?: boolean;
  readonly clusterTag: number;
  readonly sender: string;
  readonly recipient: string;
  /** Counts the sender's packets to anyone apart from its others, as the two kinds overtake each other freely. */
  readonly counter: number;
}

export function writeHeader({ clusterTag, sender, recipient, counter }: Header): Uint8Array {
  const header = Buffer.allocUnsafe(HEADER_BYTES);
  header[0] = PACKET_VERSION;
  header.writeUInt32BE(clusterTag, 1);
  for (let index = 0; index < ID_LENGTH; index++) {
    header[5 + index] = sender.charCodeAt(index);
    header[21 + index] = recipient.charCodeAt(index);
  }
  header[37] = recipient === ANYONE ? 1 : 0;
  header.writeUIntBE(counter, 38, 6);
  return header;
}

/** Nothing in the result is to be believed until the seal has opened. */
export function readHeader(packet: Uint8Array): Header | 'malformed' {
  if (packet.length < HEADER_BYTES + TAG_BYTES) return 'malformed';
  const buffer = Buffer.isBuffer(packet) ? packet : Buffer.from(packet);
  const ids = buffer.toString('latin1', 5, 37);
  return {
    foreign: packet[0] !== PACKET_VERSION,
    clusterTag: buffer.readUInt32BE(1),
    sender: ids.slice(0, ID_LENGTH),
    recipient: ids.slice(ID_LENGTH),
    counter: buffer.readUIntBE(38, 6),
  };
}
