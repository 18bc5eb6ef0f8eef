import type { Keyring } from '../../protocols/host.ts';
import { rareWarnings } from '../../protocols/log.ts';
import { type Config, remoteSeed } from '../channel/config.ts';
import type { Endpoint, Opening } from '../channel/platform.ts';
import { formatAddress, isLoopback, parseAddress } from '../common/addresses.ts';
import { systemClock } from '../common/clock.ts';
import { Scope } from '../common/scope.ts';
import { openArbiter } from './arbiters.ts';
import { DataConnections } from './data-connections.ts';
import { Datagrams } from './datagrams.ts';
import { inHome, localSecret } from './home.ts';
import { openHomeState } from './home-state.ts';
import { nodeHost } from './host.ts';
import { chooseInterface, type Nic } from './interfaces.ts';
import { createKeyring } from './keyring.ts';
import { largestDatagramOn } from './link-size.ts';
import { LocalMembers } from './local-members.ts';
import { watchNetwork } from './network-watch.ts';
import { enrolInOneHome, meetingPlace } from './other-homes.ts';
import { bindPort, ownHostOf } from './own-address.ts';
import type { SealedStream } from './sealed-stream.ts';
import { Seeds } from './seeds.ts';
import { TcpListener } from './tcp-listener.ts';

/** With less than this, bursts overflow and have to be repaired. */
export const NEEDED_RECEIVE_BUFFER_BYTES = 2 ** 20;
const MAX_WINDOW_BYTES = 2 * 2 ** 20;
const MIN_WINDOW_BYTES = 64 * 1024;
const LOOPBACK_DATAGRAM_BYTES = process.platform === 'darwin' ? 9000 : 60_000;

export interface NodeOpening extends Opening {
  /** An operator has called, and has shown that it holds the secret. */
  operate(stream: SealedStream): void;
}

/** What must be undone at the end, or when a later step of the start fails. */
type Undo = (step: () => unknown) => void;

/** Gives a member its sockets, its disk and its place among the local members. */
export async function openEndpoint(opening: NodeOpening): Promise<Endpoint> {
  const steps: (() => unknown)[] = [];
  const close = async () => {
    const errors: unknown[] = [];
    for (const step of steps.splice(0).reverse()) {
      await Promise.resolve()
        .then(step)
        .catch((error) => errors.push(error));
    }
    if (errors.length > 0) throw errors[0];
  };
  try {
    return { ...(await assemble(opening, (step) => steps.push(step))), close };
  } catch (error) {
    await close();
    throw error;
  }
}

async function assemble(opening: NodeOpening, undo: Undo): Promise<Omit<Endpoint, 'close'>> {
  const { config, cluster, id } = opening;
  const nic = chooseInterface(config);
  const keyring = createKeyring(config.secrets ?? [await inHome(localSecret)], cluster);
  const ownHost = await ownHostOf(config, nic, opening.signal);
  const seeds = new Seeds(config.seeds, ownHost, config.failureTimeoutMs, opening.signal);
  undo(() => seeds.close());
  if (config.loopback && config.seeds.length > 0) await refuseRemoteSeeds(seeds);
  const journal = await openDisk(opening, undo);
  const openLocals = (home: string) => LocalMembers.open(home, cluster, meetingPlace(config, home));
  const locals = config.loopback ? await inHome(openLocals) : undefined;
  undo(() => locals?.close());
  const onOneHost = config.quorum.kind === 'host';
  const home = onOneHost ? await inHome((path) => openHomeState(path, cluster, opening.fail)) : undefined;
  const outside = config.quorum.kind === 'arbiter' ? await openArbiter(config, cluster, opening.signal) : undefined;
  undo(() => outside?.close());

  const { datagrams, listener } = await openSockets(opening, nic, keyring);
  undo(() => Promise.all([listener.close(), datagrams.close()]));
  const address = formatAddress(ownHost, config.advertise?.port || datagrams.port);
  const multicast = await joinGroup(config, nic, datagrams);
  if (!config.loopback) undo(watchNetwork(config, nic, datagrams, opening.fail));
  if (locals) await inHome((path) => enrolInOneHome(locals, { id, address }, path, cluster));

  const connections = new DataConnections(keyring, id, nic);
  listener.onData = (stream) => connections.answer(stream);
  undo(() => connections.close());

  const closing = new Scope();
  undo(() => closing.end());
  const host = nodeHost(
    { config, nic, keyring, journal, datagrams, connections, locals, home, outside, seeds, fail: opening.fail },
    closing.signal,
  );
  const maxDatagramBytes =
    config.maxDatagramBytes ?? (config.loopback ? LOOPBACK_DATAGRAM_BYTES : await largestDatagramOn(nic));
  return { host, address, multicast, maxDatagramBytes, windowBytes: windowFor(datagrams.receiveBufferBytes, config) };
}

async function refuseRemoteSeeds(seeds: Seeds): Promise<void> {
  const { addresses, failed } = await seeds.resolve();
  const remote = [...failed, ...addresses.flatMap((address) => parseAddress(address) ?? [])].find(
    ({ host }) => !isLoopback(host),
  );
  if (remote) throw remoteSeed(remote);
}

async function openDisk({ config: { dataDir, logger }, cluster, name, fail }: Opening, undo: Undo) {
  if (dataDir === undefined) return undefined;
  const { openJournal } = await import('../disk/open.ts');
  const journal = await openJournal({ dataDir, cluster, name, logger, onFailure: fail });
  undo(() => journal.close());
  return journal;
}

function openSockets({ config, id, receive, operate }: NodeOpening, nic: Nic, keyring: Keyring) {
  const warn = rareWarnings(config.logger, systemClock);
  const onError = (err: Error) => warn({ err }, 'A packet could not be sent');
  return bindPort(config.port, nic, () => ({
    datagrams: new Datagrams(nic, { receive, onError }),
    listener: new TcpListener(keyring, id, operate),
  }));
}

/** Resolves to whether multicast can be used. On loopback members are listed in their folder, and can do without. */
async function joinGroup({ multicast, loopback }: Config, nic: Nic, datagrams: Datagrams): Promise<boolean> {
  // IPv6 has no multicast on loopback.
  if (multicast === false || nic.address === '::1') return false;
  try {
    await datagrams.join(multicast);
    return true;
  } catch (error) {
    if (loopback && multicast.address === undefined) return false;
    throw error;
  }
}

/** The others' buffers are taken to be like ours, and several members may send at once. */
function windowFor(grantedBytes: number, { logger }: Config): number {
  if (grantedBytes < NEEDED_RECEIVE_BUFFER_BYTES) {
    logger.warn(
      { grantedBytes, neededBytes: NEEDED_RECEIVE_BUFFER_BYTES },
      'The system grants a small receive buffer, so bursts will be slower. On Linux: sysctl -w net.core.rmem_max=4194304',
    );
  }
  return Math.max(MIN_WINDOW_BYTES, Math.min(MAX_WINDOW_BYTES, Math.floor(grantedBytes / 4)));
}
