// Whether this host can meet the members: its interface, multicast, the seeds, the secret, and each member's ports.

import type { DropReason } from '../../../../protocols/counters.ts';
import { describeSeed, formatAddress } from '../../../common/addresses.ts';
import { DEFAULT_GROUP } from '../../../node/datagrams.ts';
import { NEEDED_RECEIVE_BUFFER_BYTES } from '../../../node/endpoint.ts';
import { blockedFinding } from '../../../operator/findings/membership.ts';
import type { Facts, Visit } from './examine.ts';
import { type Finding, ok, problem, warning } from './finding.ts';
import { nameOf } from './route-findings.ts';

const SAME_SECRET = 'Give every member, and this command, the same COTERIE_SECRET.';
const USE_SEEDS = 'Allow it in the firewalls and switches, or set multicast to false and list members in seeds.';

/** Findings on this host, and on who answers it. */
export function networkFindings(facts: Facts): Finding[] {
  return [chosen, buffer, multicast, seeds, strangers, members].flatMap((check) => check(facts));
}

function chosen({ place: { nic, config } }: Facts): Finding {
  const help = config.loopback ? 'Only members on this host can meet. For other hosts, set bind.' : undefined;
  return ok('bind', `Using ${nic.name} (${nic.address})`, help);
}

function buffer({ traffic: { receiveBufferBytes: bytes } }: Facts): Finding {
  if (bytes >= NEEDED_RECEIVE_BUFFER_BYTES) return ok('buffer', `The receive buffer has ${bytes} bytes`);
  const message = `The receive buffer has ${bytes} bytes, and bursts need ${NEEDED_RECEIVE_BUFFER_BYTES}`;
  return warning('buffer', message, 'On Linux: sysctl -w net.core.rmem_max=4194304');
}

function multicast({ place, traffic, visits }: Facts): Finding {
  if (!place.multicast) return ok('multicast', 'Multicast is off');
  if (traffic.joinError) return problem('multicast', traffic.joinError);
  const { address = DEFAULT_GROUP[place.nic.family], port = DEFAULT_GROUP.port } = place.multicast;
  const what = `Multicast to ${formatAddress(address, port)}`;
  if (!traffic.echoed) {
    const fault = traffic.sendError ? `does not go out: ${traffic.sendError}` : 'goes out, but does not come back';
    return problem('multicast', `${what} ${fault}`, USE_SEEDS);
  }
  const leads = ({ tcp }: Visit) => typeof tcp === 'object' && tcp.members[0]?.id === tcp.answeredBy.id;
  const deaf = visits.filter((visit) => visit.udp && leads(visit) && !traffic.byGroup.has(visit.address));
  if (deaf.length === 0) return ok('multicast', `${what} goes out and comes back`);
  const message = `${what} comes back to this host, but does not reach ${deaf.map(nameOf).join(', ')}`;
  return problem('multicast', message, `Members must use one group. ${USE_SEEDS}`);
}

function seeds({ expected: { unresolved, unreachable }, place: { nic } }: Facts): Finding[] {
  const helps = {
    'no such name': `Check its spelling and the search domains, and that it has an IPv${nic.family} address.`,
    'DNS does not answer': "Check this host's name servers, or list the seeds by address or in the hosts file.",
  };
  const elsewhere = `Name that host by an IPv${nic.family} address that others reach, or mend its line in the hosts file.`;
  return [
    ...unresolved.map((seed) =>
      problem('seeds', `The seed ${describeSeed(seed)} does not resolve: ${seed.why}`, helps[seed.why]),
    ),
    ...unreachable.map((seed) => problem('seeds', `The seed ${seed} cannot be reached from ${nic.address}`, elsewhere)),
  ];
}

function strangers({ place, traffic, visits }: Facts): Finding[] {
  const from = (reason: DropReason) =>
    [...traffic.dropped].flatMap(([address, why]) => (why === reason ? [address] : [])).join(', ');
  const [secret, version, cluster] = [from('secret'), from('version'), from('cluster')];
  const findings: Finding[] = [];
  if (secret) findings.push(problem('secret', `${secret} uses this cluster's name with another secret`, SAME_SECRET));
  if (version) {
    const help = 'Run the same release of Coterie everywhere, or give other programs another group.';
    findings.push(warning('version', `${version} sends packets of another format`, help));
  }
  if (cluster) {
    const level = visits.some(isMember) ? ok : problem;
    const help = `If they should be in ${place.cluster}, compare the names: letter case counts.`;
    findings.push(level('cluster', `Members of a cluster with another name are at ${cluster}`, help));
  }
  return findings;
}

function members(facts: Facts): Finding[] {
  const { visits, unvisited, place } = facts;
  const findings = visits.flatMap((visit) => member(visit, facts) ?? []);
  if (unvisited > 0) findings.push(ok('member', `${unvisited} more addresses were not tried`));
  if (visits.some(isMember)) return findings;
  const help = 'If one is running, compare its cluster name, secret, bind, multicast group and seeds with these.';
  return [...findings, problem('nobody', `No member of ${place.cluster} answers`, help)];
}

function member(visit: Visit, { expected, traffic }: Facts): Finding | undefined {
  const { address, udp, tcp } = visit;
  const who = nameOf(visit);
  const open = (protocol: string) =>
    `Open its port for ${protocol} in the firewalls. The option port fixes its number, which UDP and TCP share.`;
  if (typeof tcp === 'object') {
    if (udp) return ok('member', `${who} answers on UDP and TCP`);
    return problem('udp', `${who} answers on TCP, but not on UDP`, open('UDP'));
  }
  if (tcp === 'blocked') return blockedFinding(visit.name ?? address);
  if (udp) {
    const message = `${who} answers on UDP, but its TCP port is blocked, so bulk data is slower and a crash is noticed only by time-out`;
    return problem('tcp', message, open('TCP'));
  }
  if (tcp === 'rejected') {
    // What it sent to the group has told which of the two is wrong.
    if (traffic.dropped.has(address)) return undefined;
    const differs = expected.living.includes(address) ? 'secret' : 'secret or cluster name';
    return problem('secret', `${who} listens, but has another ${differs}`, SAME_SECRET);
  }
  if (tcp === 'silent') {
    return problem('paused', `${who} takes connections, but says nothing`, 'Resume or end it: it is paused or stuck.');
  }
  if (tcp === 'unreachable') {
    return problem(
      'unreachable',
      `${who} cannot be reached`,
      `Check that its host is up, and still has that address. ${open('UDP and TCP')}`,
    );
  }
  return warning(
    'absent',
    `Nothing listens ${visit.name ? 'for' : 'at'} ${who}`,
    'Start that member, or check its bind and port.',
  );
}

const isMember = ({ udp, tcp }: Visit) => udp || typeof tcp === 'object';
