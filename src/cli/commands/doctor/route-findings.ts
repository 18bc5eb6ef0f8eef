// What lies between this host and each member that answers: narrow or slow paths, proxies and NAT.

import { FULL_MTU_BYTES } from '../../../client/path-probe.ts';
import type { Facts, Visit } from './examine.ts';
import { type Finding, ok, problem, warning } from './finding.ts';

/** A heartbeat's interval at the default failure time-out. */
const SLOW_ROUND_TRIP_MS = 250;

/** Findings on the way to each member. */
export function routeFindings({ visits }: Facts): Finding[] {
  return visits.flatMap((visit) => {
    const translated = advertised(visit, visits);
    return [pathSize(visit), roundTrip(visit), translated ?? proxy(visit)].filter((finding) => finding !== undefined);
  });
}

/** How findings name a member. */
export function nameOf({ address, tcp, name }: Visit): string {
  const known = typeof tcp === 'object' ? tcp.answeredBy.name : name;
  return known === undefined ? address : `${known} at ${address}`;
}

function pathSize(visit: Visit): Finding | undefined {
  if (!visit.path) return undefined;
  const { mtuBytes, roundTripMs } = visit.path;
  const path = `The path to ${nameOf(visit)}`;
  if (mtuBytes >= FULL_MTU_BYTES) {
    return ok('path', `${path} carries ${mtuBytes} bytes, and a round trip takes ${roundTripMs.toFixed(1)} ms`);
  }
  const help = `Members send smaller ones by themselves, but TCP may stall. Set the interface's MTU to ${mtuBytes}, or let ICMP through.`;
  return warning('path', `${path} carries ${mtuBytes} bytes, but silently drops packets of ${FULL_MTU_BYTES}`, help);
}

function roundTrip(visit: Visit): Finding | undefined {
  const ms = Math.ceil(visit.path?.roundTripMs ?? 0);
  if (ms < SLOW_ROUND_TRIP_MS) return undefined;
  const help = `Leases may lapse. Give all members a failureTimeoutMs of at least ${8 * ms}.`;
  return warning('delay', `A round trip to ${nameOf(visit)} takes ${ms} ms`, help);
}

function advertised({ address, tcp }: Visit, visits: readonly Visit[]): Finding | undefined {
  if (typeof tcp !== 'object' || tcp.answeredBy.address === address) return undefined;
  const { id, name, address: claimed } = tcp.answeredBy;
  const there = visits.find((visit) => visit.address === claimed)?.tcp;
  if (typeof there === 'object' && there.answeredBy.id === id) return undefined;
  const help = `It is behind a published port or NAT. Give it advertise: '${address}' (COTERIE_ADVERTISE).`;
  return problem('advertise', `${name} answers at ${address}, but tells the others that it is at ${claimed}`, help);
}

function proxy(visit: Visit): Finding | undefined {
  if (visit.route !== 'indirect') return undefined;
  const message = `A proxy or NAT is on the way to ${nameOf(visit)}, so its crash is noticed only by time-out`;
  return warning(
    'proxy',
    message,
    "That is safe. For a quick failover, keep the members' port out of the proxy or mesh.",
  );
}
