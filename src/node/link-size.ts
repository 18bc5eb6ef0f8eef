import { readFile } from 'node:fs/promises';
import type { Nic } from './interfaces.ts';

const ETHERNET_MTU = 1500;
const JUMBO_MTU = 9000;
const IP_AND_UDP_BYTES = { 4: 28, 6: 48 };

/**
 * The largest datagram that leaves this interface in one piece. Node cannot forbid fragments, so without this limit
 * the search for a path's size would find that any size gets through. Only Linux tells the MTU.
 */
export async function largestDatagramOn({ name, family }: Nic): Promise<number> {
  const read = (path: string) => readFile(path, 'utf8').then(Number, () => 0);
  // /proc follows the network namespace, which /sys does only if it was mounted there. But it needs IPv6.
  const mtu = (await read(`/proc/sys/net/ipv6/conf/${name}/mtu`)) || (await read(`/sys/class/net/${name}/mtu`));
  return Math.max(512, Math.min(mtu || ETHERNET_MTU, JUMBO_MTU) - IP_AND_UDP_BYTES[family]);
}
