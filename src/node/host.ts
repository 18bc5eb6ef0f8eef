import { guardAddress, whyAddressLost } from '../../protocols/discovery/address-guard.ts';
import type { Cancel, Clock, Connections, ExitWatcher, Host, Journal, Keyring, Storage } from '../../protocols/host.ts';
import { type LogMethod, rareWarnings } from '../../protocols/log.ts';
import type { Peer } from '../../protocols/view.ts';
import type { Config } from '../channel/config.ts';
import { describeSeed, parseAddress } from '../common/addresses.ts';
import { defer, systemClock } from '../common/clock.ts';
import { CoterieError } from '../common/errors.ts';
import type { FolderArbiter } from '../disk/folder-arbiter.ts';
import type { OpenArbiter } from './arbiters.ts';
import type { Datagrams } from './datagrams.ts';
import { type Watched, watchExit } from './exit-watch.ts';
import { type Nic, withZone } from './interfaces.ts';
import type { LocalMembers } from './local-members.ts';
import { hasAddress, isPortFree } from './local-ports.ts';
import type { Seeds } from './seeds.ts';
import { call } from './tcp-listener.ts';

export interface Parts {
  readonly config: Config;
  readonly nic: Nic;
  readonly keyring: Keyring;
  readonly journal: Journal | undefined;
  readonly datagrams: Datagrams;
  readonly connections: Connections;
  /** On loopback only. */
  readonly locals: LocalMembers | undefined;
  /** On one host with no other setting. */
  readonly home: { readonly arbiter: FolderArbiter; readonly storage: Storage } | undefined;
  /** With `database` or `quorum: 'kubernetes'`. */
  readonly outside: OpenArbiter | undefined;
  readonly seeds: Seeds;
  fail(error: CoterieError): void;
}

/** What the stack sees of an open endpoint. Its watches end with `closing`. */
export function nodeHost(parts: Parts, closing: AbortSignal): Host {
  const { config, keyring, journal, datagrams, locals, home, outside, seeds } = parts;
  const warn = rareWarnings(config.logger, systemClock);
  const watches = new Set<Cancel>();
  closing.addEventListener('abort', () => {
    for (const cancel of watches) cancel();
  });
  return {
    clock: clockFor(parts),
    keyring,
    journal,
    arbiter: (home ?? outside)?.arbiter,
    storage: (home ?? outside)?.storage,
    connections: parts.connections,
    random: Math.random,
    defer,
    send: (to, packet) => datagrams.send(to, packet),
    multicast: (packet, readers) => datagrams.multicast(packet, readers),
    watchExit(member, watcher) {
      const cancel = watch(parts, member, watcher, warn);
      watches.add(cancel);
      return () => watches.delete(cancel) && cancel();
    },
    async findPeers(callback) {
      const [living, { addresses, failed, unreachable }] = await Promise.all([
        locals?.take().catch(() => undefined),
        seeds.resolve(),
      ]);
      if (closing.aborted) return;
      if (failed[0]) warn({ seeds: failed.map(describeSeed) }, `A seed does not resolve: ${failed[0].why}`);
      if (unreachable[0])
        warn({ seeds: unreachable }, 'A seed is on loopback or of the other IP version, so it is out of reach');
      const certain = living !== undefined && config.seeds.length === 0;
      callback({ addresses: [...(living ?? []), ...addresses], certain });
    },
    async callRoll(callback) {
      if (home && locals) {
        const found = await Promise.all([locals.callRoll(), home.arbiter.otherMachine()]).catch(() => undefined);
        return callback(found?.flatMap((some) => some ?? []));
      }
      const { addresses, failed } = await seeds.resolve();
      callback(failed.length === 0 ? addresses : undefined);
    },
  };
}

function clockFor({ config, nic, fail }: Parts): Clock {
  if (config.loopback) return systemClock;
  const onLost = () => fail(new CoterieError('NETWORK', whyAddressLost(nic.address)));
  return guardAddress(systemClock, config, { holdsAddress: () => hasAddress(nic), onLost });
}

function watch({ config, nic, keyring }: Parts, { id, address }: Peer, watcher: ExitWatcher, warn: LogMethod): Cancel {
  const target = parseAddress(address);
  if (!config.exitWatch || !target) return () => {};
  const host = withZone(target.host, nic);
  const watched: Watched = {
    id,
    retryMs: config.failureTimeoutMs / 2,
    onThisHost: config.loopback,
    onIndirect: () =>
      warn({ address }, 'A proxy or NAT is on the way to a member, so its crash will be slow to notice'),
    onUnreachable: () =>
      config.logger.warn({ address }, "A member's TCP port cannot be reached, so its crash will be slow to notice"),
    call: (onAnswer) => call(host, target.port, keyring, 'watch', onAnswer),
    isPortFree: () => isPortFree({ host, port: target.port }),
  };
  return watchExit(watched, watcher);
}
