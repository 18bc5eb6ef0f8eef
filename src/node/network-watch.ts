import type { Cancel } from '../../protocols/host.ts';
import { rareWarnings } from '../../protocols/log.ts';
import type { Config } from '../channel/config.ts';
import { isLinkLocal } from '../common/addresses.ts';
import { systemClock } from '../common/clock.ts';
import { CoterieError } from '../common/errors.ts';
import type { Datagrams } from './datagrams.ts';
import { findInterface, listInterfaces, type Nic } from './interfaces.ts';
import { hasAddress } from './local-ports.ts';

/** Node has no event for a change of interfaces. */
const MAX_LOOK_EVERY_MS = 1000;
/** After a gap of so many looks the machine may have slept, and its switch have forgotten the group. */
const SLEPT_AFTER_LOOKS = 5;
const ALONE_AFTER_LOOKS = 5;

const WAITS = 'This member waits for it: do not force its view';

/**
 * Follows the interface that a member is bound to. When that comes back, the member joins the multicast group again.
 * Its address is fixed, so when `bind` has come to mean another, it fails.
 */
export function watchNetwork(
  config: Config,
  nic: Nic,
  datagrams: Datagrams,
  fail: (error: CoterieError) => void,
): Cancel {
  const everyMs = Math.min(MAX_LOOK_EVERY_MS, config.failureTimeoutMs / 2);
  const warn = rareWarnings(config.logger, systemClock);
  const fields = { interface: nic.name, address: nic.address };
  let lookedAt = systemClock.now();
  let looksAway = 0;
  let looksAlone = 0;
  let heard = 0;

  function giveUp(change: string): void {
    clearInterval(timer);
    const fixed = `A member's address is fixed, and this one's is ${nic.address}. Make a new channel`;
    fail(new CoterieError('NETWORK', `${change}. ${fixed}`));
  }

  function whileAway(chosen: Nic | undefined): void {
    if (looksAway++ > 0 && chosen?.family === nic.family) {
      return giveUp(`This host's address has changed to ${chosen.address} on ${chosen.name}`);
    }
    warn(fields, hasAddress(nic) ? `The link is down. ${WAITS}` : `The address has gone from this host. ${WAITS}`);
  }

  function whileThere(current: Nic, chosen: Nic | undefined, slept: boolean): void {
    // A socket on a link-local address is tied to its interface's number.
    if (isLinkLocal(nic.address) && current.index !== nic.index) return giveUp(`${nic.name} has been made anew`);
    // IPv6 often comes up before DHCP has answered. Members that start later choose IPv4, and would never meet this one.
    if (chosen && chosen.family !== nic.family && looksAlone >= ALONE_AFTER_LOOKS) {
      return giveUp(`${chosen.name} got the IPv4 address ${chosen.address} after this member had started on IPv6`);
    }
    if (looksAway > 0) config.logger.info(fields, 'The network is back');
    if (looksAway > 0 || slept || !datagrams.isInGroup()) {
      datagrams.rejoin(current).catch((err) => warn({ err }, 'The multicast group cannot be joined again'));
    }
    looksAway = 0;
  }

  function look(nics: readonly Nic[]): void {
    const now = systemClock.now();
    const slept = now - lookedAt > SLEPT_AFTER_LOOKS * everyMs;
    lookedAt = now;
    looksAlone = datagrams.unicastsHeard === heard ? looksAlone + 1 : 0;
    heard = datagrams.unicastsHeard;
    const same = nics.filter(({ address }) => address === nic.address);
    const current = same.find(({ name }) => name === nic.name) ?? (isLinkLocal(nic.address) ? undefined : same[0]);
    const chosen = findInterface(config, nics);
    if (current) whileThere(current, chosen, slept);
    else whileAway(chosen);
  }

  const timer = setInterval(() => {
    let nics: Nic[];
    try {
      nics = listInterfaces();
    } catch (err) {
      // Listing takes a file descriptor, and the application may have used them all.
      return warn({ err }, 'The interfaces cannot be listed');
    }
    look(nics);
  }, everyMs);
  return () => clearInterval(timer);
}
