import type { Cancel, ExitWatcher, Host, Journal, Keyring, Storage } from '../../protocols/host.ts';
import { type LogMethod, rareWarnings } from '../../protocols/log.ts';
import type { Peer } from '../../protocols/view.ts';
import type { Config } from '../channel/config.ts';
import { parseAddress } from '../common/addresses.ts';
import { systemClock } from '../common/clock.ts';
import type { FolderArbiter } from '../disk/folder-arbiter.ts';
import type { Datagrams } from './datagrams.ts';
import { type Watched, watchExit } from './exit-watch.ts';
import { type Nic, withZone } from './interfaces.ts';
import type { LocalMembers } from './local-members.ts';
import { isPortFree } from './local-ports.ts';
import type { Seeds } from './seeds.ts';
import { call } from './tcp-listener.ts';

export interface Parts {
  readonly config: Config;
  readonly nic: Nic;
  readonly keyring: Keyring;
  readonly journal: Journal | undefined;
  readonly datagrams: Datagrams;
  /** On loopback only. */
  readonly locals: LocalMembers | undefined;
  /** On one host with no other setting. */
  readonly home: { readonly arbiter: FolderArbiter; readonly storage: Storage } | undefined;
  readonly seeds: Seeds;
}

/** What the stack sees of an open endpoint. Its watches and lookups end with `closing`. */
export function nodeHost(parts: Parts, closing: AbortSignal): Host {
  const { config, keyring, journal, datagrams, locals, home, seeds } = parts;
  const warn = rareWarnings(config.logger, systemClock);
  const watches = new Set<Cancel>();
  closing.addEventListener('abort', () => {
    for (const cancel of watches) cancel();
  });
  return {
    clock: systemClock,
    keyring,
    journal,
    arbiter: home?.arbiter,
    storage: home?.storage,
    random: Math.random,
    defer: (job) => void setImmediate(job),
    send: (to, packet) => datagrams.send(to, packet),
    multicast: (packet) => datagrams.multicast(packet),
    watchExit(member, watcher) {
      const cancel = watch(parts, member, watcher, warn);
      watches.add(cancel);
      return () => watches.delete(cancel) && cancel();
    },
    async findPeers(callback) {
      const [living, { addresses }] = await Promise.all([
        locals?.take().catch(() => undefined),
        seeds.resolve(closing),
      ]);
      const certain = living !== undefined && config.seeds.length === 0;
      callback({ addresses: [...(living ?? []), ...addresses], certain });
    },
    async callRoll(callback) {
      if (home && locals) {
        const found = await Promise.all([locals.callRoll(), home.arbiter.otherMachine()]).catch(() => undefined);
        return callback(found?.flatMap((some) => some ?? []));
      }
      const { addresses, failed } = await seeds.resolve(closing);
      callback(failed.length === 0 ? addresses : undefined);
    },
  };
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
