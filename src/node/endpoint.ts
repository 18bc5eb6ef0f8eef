import { setMaxListeners } from 'node:events';
import type { ExitWatcher, Host, Keyring } from '../../protocols/host.ts';
import type { Peer } from '../../protocols/view.ts';
import { type Config, remoteSeed } from '../channel/config.ts';
import type { Endpoint, Opening } from '../channel/platform.ts';
import { formatAddress, isLoopback, parseAddress } from '../common/addresses.ts';
import { CoterieError, hasCode } from '../common/errors.ts';
import { Census } from './census.ts';
import { systemClock } from './clock.ts';
import { Datagrams } from './datagrams.ts';
import { watchExit } from './exit-watch.ts';
import { call, Gate } from './gate.ts';
import { homeFolder, localSecret } from './home.ts';
import { chooseInterface, type Nic, withZone } from './interfaces.ts';
import { createKeyring } from './keyring.ts';
import { Seeds } from './seeds.ts';

/** With less than this, bursts overflow and have to be repaired. */
export const NEEDED_RECEIVE_BUFFER_BYTES = 2 ** 20;
const MAX_WINDOW_BYTES = 2 * 2 ** 20;
const MIN_WINDOW_BYTES = 64 * 1024;
const LINK_DATAGRAM_BYTES = 1400;
const LOOPBACK_DATAGRAM_BYTES = process.platform === 'darwin' ? 9000 : 60_000;
const FREE_PORT_TRIES = 20;
const SEND_ERROR_INTERVAL_MS = 60_000;

/** What must be undone at the end, or when a later step of the start fails. */
type Undo = (step: () => unknown) => void;

/** Gives a member its sockets, its disk and its place in the census. */
export async function openEndpoint(opening: Opening): Promise<Endpoint> {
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

async function assemble(opening: Opening, undo: Undo): Promise<Omit<Endpoint, 'close'>> {
  const { config, cluster, id } = opening;
  const nic = chooseInterface(config.bind);
  const keyring = createKeyring(config.secrets ?? [await inHome(localSecret)], cluster);
  const seeds = new Seeds(config.seeds, nic.family, config.failureTimeoutMs);
  if (config.loopback && config.seeds.length > 0) await refuseRemoteSeeds(seeds);
  const journal = await openDisk(opening, undo);
  const census = config.loopback ? await inHome((home) => Census.open(home, cluster)) : undefined;
  undo(() => census?.close());

  const { datagrams, gate } = await bindPort(opening, nic, keyring);
  undo(() => Promise.all([gate.close(), datagrams.close()]));
  const address = formatAddress(nic.address, datagrams.port);
  // IPv6 has no multicast on loopback, where the census finds members anyway.
  const multicast = config.multicast !== false && nic.address !== '::1';
  if (multicast) await datagrams.join(config.multicast || {});
  if (census) await inHome(() => census.enrol({ id, address }));

  const closing = new AbortController();
  setMaxListeners(0, closing.signal);
  undo(() => closing.abort());
  const watches = new Set<() => void>();
  undo(() => [...watches].map((cancel) => cancel()));

  const host: Host = {
    clock: systemClock,
    keyring,
    journal,
    random: Math.random,
    defer: (job) => void setImmediate(job),
    send: (to, packet) => datagrams.send(to, packet),
    multicast: (packet) => datagrams.multicast(packet),
    watchExit(member, watcher) {
      const stop = config.exitWatch ? watch(member, { config, nic, keyring, census }, watcher) : () => {};
      watches.add(stop);
      return () => watches.delete(stop) && stop();
    },
    async findPeers(callback) {
      const [living, { addresses }] = await Promise.all([
        census?.take().catch(() => undefined),
        seeds.resolve(closing.signal),
      ]);
      callback({
        addresses: [...(living ?? []), ...addresses],
        certain: living !== undefined && config.seeds.length === 0,
      });
    },
    async callRoll(callback) {
      if (config.quorum.kind === 'host') return callback(await census?.take().catch(() => undefined));
      const { addresses, failed } = await seeds.resolve(closing.signal);
      callback(failed.length === 0 ? addresses : undefined);
    },
  };
  const maxDatagramBytes = config.maxDatagramBytes ?? (config.loopback ? LOOPBACK_DATAGRAM_BYTES : LINK_DATAGRAM_BYTES);
  return { host, address, multicast, maxDatagramBytes, windowBytes: windowFor(datagrams.receiveBufferBytes, config) };
}

export async function inHome<T>(step: (home: string) => T | Promise<T>): Promise<T> {
  const home = homeFolder();
  try {
    return await step(home);
  } catch (cause) {
    if (cause instanceof CoterieError) throw cause;
    const message = `On loopback Coterie needs the folder ${home}, or another that COTERIE_HOME names: ${(cause as Error).message}`;
    throw new CoterieError('DISK', message, { cause });
  }
}

async function refuseRemoteSeeds(seeds: Seeds): Promise<void> {
  const { addresses, failed } = await seeds.resolve();
  const remote = [...failed, ...addresses.flatMap((address) => parseAddress(address) ?? [])].find(
    ({ host }) => !isLoopback(host),
  );
  if (remote) throw remoteSeed(remote);
}

async function openDisk({ config: { dataDir }, cluster, name, fail }: Opening, undo: Undo) {
  if (dataDir === undefined) return undefined;
  const { openJournal } = await import('../disk/open.ts');
  const journal = await openJournal({ dataDir, cluster, name, onFailure: fail });
  undo(() => journal.close());
  return journal;
}

/** UDP and TCP share one port number, and one that is free for the first may be taken for the second. */
async function bindPort({ config, id, receive, operate }: Opening, nic: Nic, keyring: Keyring) {
  let warnedAt = -Infinity;
  const onError = (err: Error) => {
    if (systemClock.now() - warnedAt < SEND_ERROR_INTERVAL_MS) return;
    warnedAt = systemClock.now();
    config.logger.warn({ err }, 'A packet could not be sent');
  };
  for (let tries = 1; ; tries++) {
    const datagrams = new Datagrams(nic, { receive, onError });
    const gate = new Gate(keyring, id);
    gate.purposes.set('operator', operate);
    try {
      await datagrams.bind(config.port);
      await gate.listen(withZone(nic.address, nic), datagrams.port);
      return { datagrams, gate };
    } catch (cause) {
      await datagrams.close();
      if (config.port === 0 && hasCode(cause, 'EADDRINUSE') && tries < FREE_PORT_TRIES) continue;
      const where = `${formatAddress(nic.address, config.port)} on ${nic.name}`;
      throw new CoterieError('NETWORK', `Cannot listen at ${where}: ${(cause as Error).message}`, { cause });
    }
  }
}

function watch(
  member: Peer,
  place: { config: Config; nic: Nic; keyring: Keyring; census: Census | undefined },
  watcher: ExitWatcher,
) {
  const { config, nic, keyring, census } = place;
  const target = parseAddress(member.address);
  if (!target) return () => {};
  return watchExit(
    {
      id: member.id,
      retryMs: config.failureTimeoutMs / 2,
      onUnreachable: () =>
        config.logger.warn(
          { address: member.address },
          "A member's TCP port cannot be reached, so its crash will be slow to notice",
        ),
      call: (onAnswer) => call(withZone(target.host, nic), target.port, keyring, 'watch', onAnswer),
      isDead: census && (() => census.isDead(member.id).catch(() => false)),
    },
    watcher,
  );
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
