import type { DropReason } from '../../../../protocols/counters.ts';
import { strayVariables } from '../../../channel/fields.ts';
import { ask, NoAnswer } from '../../../client/ask.ts';
import { measurePaths, type Path } from '../../../client/path-probe.ts';
import { type Expected, expectedAt, type Place } from '../../../client/place.ts';
import { Probe, ticks } from '../../../client/probe.ts';
import { formatAddress, parseAddress } from '../../../common/addresses.ts';
import { CoterieError } from '../../../common/errors.ts';
import { listInterfaces, type Nic, withZone } from '../../../node/interfaces.ts';
import { ownHostOf } from '../../../node/own-address.ts';
import { call as dial, type Route } from '../../../node/tcp-listener.ts';
import type { Report } from '../../../operator/report.ts';
import { placeOf } from '../../asking.ts';
import { clusterOf, type Flags } from '../../flags.ts';

/** At the default failure time-out, a coordinator announces itself twice in this time. */
const LISTEN_MS = 1100;
const KNOCK_EVERY_MS = 100;
const MAX_VISITS = 64;

/** What was tried on one address. */
export interface Visit {
  readonly address: string;
  /** Of the member that others know at this address. */
  readonly name?: string | undefined;
  readonly udp: boolean;
  readonly tcp: Report | NoAnswer['symptom'];
  /** If it answers on TCP. */
  readonly route: Route | undefined;
  /** Off loopback, if it answers on UDP. */
  readonly path: Path | undefined;
}

export interface Traffic {
  readonly receiveBufferBytes: number;
  /** Why the group could not be joined, or a packet not be sent. */
  joinError?: string;
  sendError?: string;
  /** Whether our own multicast came back. */
  echoed: boolean;
  /** Members that answered a multicast. */
  readonly byGroup: Set<string>;
  /** The senders of packets that could not be used. */
  readonly dropped: Map<string, DropReason>;
}

export type Examination = { readonly interfaces: readonly Nic[]; readonly strays: readonly string[] } & (
  | { readonly badSetting: string }
  | {
      readonly place: Place;
      readonly expected: Expected;
      readonly traffic: Traffic;
      readonly visits: readonly Visit[];
      readonly unvisited: number;
    }
);

/** What was found with settings that could be used. */
export type Facts = Exclude<Examination, { badSetting: string }>;

/** Gathers the facts, and judges none of them. */
export async function examine(flags: Flags): Promise<Examination> {
  const host = { interfaces: listInterfaces(), strays: strayVariables(process.env) };
  clusterOf(flags);
  let probe: Probe | undefined;
  try {
    const place = await placeOf(flags);
    // It throws what a member would for an `advertise` that cannot be used.
    await ownHostOf(place.config, place.nic);
    const expected = await expectedAt(place);
    probe = new Probe(place.nic, place.keyring);
    return { ...host, place, expected, ...(await tryNetwork(place, expected, probe)) };
  } catch (error) {
    if (error instanceof CoterieError) return { ...host, badSetting: error.message };
    throw error;
  } finally {
    await probe?.close();
  }
}

async function tryNetwork(place: Place, { living, seeds, unreachable }: Expected, probe: Probe) {
  await probe.open(false);
  const own = formatAddress(place.nic.address, probe.datagrams.port);
  const { receiveBufferBytes } = probe.datagrams;
  const traffic: Traffic = { receiveBufferBytes, echoed: false, byGroup: new Set(), dropped: new Map() };
  const known = new Set([...living, ...seeds.filter((seed) => !unreachable.includes(seed))]);
  probe.onError = ({ message }) => {
    traffic.sendError = message;
  };
  probe.onPacket = (address, _, dropped) => {
    if (address === own) traffic.echoed = true;
    else if (dropped && traffic.dropped.size < MAX_VISITS) traffic.dropped.set(address, dropped);
  };
  probe.onHeard = ({ address }) => traffic.byGroup.add(address);
  probe.onAnnounced = (address) => known.add(address);

  // The group alone is tried first, so that it is known who answers to what.
  if (place.multicast) {
    await probe.datagrams.join(place.multicast).catch(({ message }) => {
      traffic.joinError = message;
    });
    if (!traffic.joinError) for await (const _ of ticks(KNOCK_EVERY_MS, LISTEN_MS)) probe.knockAtGroup();
  }
  const answered = new Set<string>();
  probe.onHeard = ({ address }) => answered.add(address);

  const calls = new Map<string, Visit['tcp']>();
  const callAll = async (addresses: Iterable<string>) => {
    for (const address of addresses) known.add(address);
    const due = [...known].slice(0, MAX_VISITS).filter((address) => !calls.has(address));
    await Promise.all(due.map(async (address) => calls.set(address, await call(place, address))));
  };
  await callAll(traffic.byGroup);
  const reports = [...calls.values()].filter((tcp) => typeof tcp === 'object');
  await callAll(reports.flatMap(({ members }) => members.map(({ address }) => address)));

  for await (const _ of ticks(KNOCK_EVERY_MS, LISTEN_MS)) {
    const unheard = [...calls.keys()].filter((address) => !answered.has(address));
    if (unheard.length === 0) break;
    probe.knock(unheard);
  }
  const measured = place.config.loopback ? [] : [...calls.keys()].filter((address) => answered.has(address));
  const paths = await measurePaths(place.nic, place.keyring, measured);
  const visit = async ([address, tcp]: [string, Visit['tcp']]): Promise<Visit> => {
    const route = typeof tcp === 'object' ? await routeTo(place, address) : undefined;
    return { address, tcp, udp: answered.has(address), route, path: paths.get(address) };
  };
  const visits = await Promise.all([...calls].map(visit));
  return { traffic, visits, unvisited: known.size - calls.size };
}

/** As a member's exit watch would find it. */
function routeTo({ nic, keyring, timeoutMs }: Place, address: string): Promise<Route | undefined> {
  const { host = '', port = 0 } = parseAddress(address) ?? {};
  return new Promise((resolve) => {
    const { socket } = dial(withZone(host, nic), port, keyring, 'watch', (_, route) => {
      resolve(route);
      socket.destroy();
    });
    socket.setTimeout(timeoutMs, () => socket.destroy()).on('close', () => resolve(undefined));
  });
}

function call(place: Place, address: string): Promise<Visit['tcp']> {
  return ask<Report>(place, address, { request: 'status', input: undefined }).catch((error) => {
    if (error instanceof NoAnswer) return error.symptom;
    throw error;
  });
}
