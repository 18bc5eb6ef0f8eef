import type { Cipher, Keyring } from '../../protocols/host.ts';
import { encodeFrame } from '../../protocols/transport/framing.ts';
import { ANYONE, HEADER_BYTES, readHeader, TAG_BYTES, writeHeader } from '../../protocols/transport/packet.ts';
import { newId } from '../common/ids.ts';
import { Datagrams } from '../node/datagrams.ts';
import type { Nic } from '../node/interfaces.ts';
import { KNOCK, ticks } from './probe.ts';

/** The MTU of Ethernet. No larger size is tried. */
export const FULL_MTU_BYTES = 1500;
/** The MTUs of common links and tunnels. */
const SIZES = [576, 1000, 1200, 1280, 1300, 1350, 1380, 1400, 1420, 1440, 1450, 1460, 1480, 1492, FULL_MTU_BYTES];
const IP_AND_UDP_BYTES = { 4: 28, 6: 48 };
const VOLLEYS = 6;
const VOLLEY_MS = 200;

/** What the way from this host to a member carries. */
export interface Path {
  /** The largest IP packet that arrived, whole or in fragments. */
  readonly mtuBytes: number;
  /** The shortest that was seen. */
  readonly roundTripMs: number;
}

/**
 * Knocks with packets of many sizes, and sees which are answered, so it needs no ICMP. Each knock has a sender id of its
 * own, to which the answer is addressed. Members that answer none are left out.
 */
export async function measurePaths(
  nic: Nic,
  keyring: Keyring,
  addresses: readonly string[],
): Promise<Map<string, Path>> {
  const paths = new Map<string, Path>();
  const knocks = new Map<string, { mtuBytes: number; sentAt: number }>();
  const receive = (packet: Uint8Array, address: string) => {
    const header = readHeader(packet);
    const knock = typeof header === 'string' ? undefined : knocks.get(header.recipient);
    if (!knock) return;
    const { mtuBytes = 0, roundTripMs = Infinity } = paths.get(address) ?? {};
    paths.set(address, {
      mtuBytes: Math.max(mtuBytes, knock.mtuBytes),
      roundTripMs: Math.min(roundTripMs, performance.now() - knock.sentAt),
    });
  };
  const datagrams = new Datagrams(nic, { receive, onError: () => {} });
  try {
    await datagrams.bind(0);
    for await (const _ of ticks(VOLLEY_MS, VOLLEYS * VOLLEY_MS)) {
      const lacking = (bytes: number) => addresses.filter((address) => (paths.get(address)?.mtuBytes ?? 0) < bytes);
      if (lacking(FULL_MTU_BYTES).length === 0) break;
      for (const mtuBytes of SIZES) {
        const id = newId();
        const packet = paddedKnock(keyring, id, mtuBytes - IP_AND_UDP_BYTES[nic.family]);
        knocks.set(id, { mtuBytes, sentAt: performance.now() });
        for (const address of lacking(mtuBytes)) datagrams.send(address, packet);
      }
    }
    return paths;
  } finally {
    await datagrams.close();
  }
}

/** Members skip the fields of a frame that they do not know. */
function paddedKnock(keyring: Keyring, sender: string, bytes: number): Uint8Array[] {
  const padded = (length: number) => encodeFrame(Object.assign({ padding: Buffer.alloc(length) }, KNOCK));
  const excess = HEADER_BYTES + padded(bytes).length + TAG_BYTES - bytes;
  const header = writeHeader({ clusterTag: keyring.clusterTag, sender, recipient: ANYONE, counter: 0 });
  return (keyring.ciphersOf(sender)[0] as Cipher).seal(header, padded(bytes - excess));
}
