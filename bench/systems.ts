// The systems under test: how to start one member of each.
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Member } from './cluster.ts';
import { java } from './jgroups.ts';

export interface System {
  /** Systems that share a column compete for it: the table shows the best. */
  column: string;
  peer?: boolean;
  java?: boolean;
  command(member: Member): string[];
}

const PORT = 7800;

const node = (driver: string, args: string[], flags: string[] = []) => [
  process.execPath,
  ...flags,
  fileURLToPath(new URL(`drivers/${driver}.js`, import.meta.url)),
  ...args,
];

/** The names of a cluster's first members. */
const founders = (size: number) => Array.from({ length: size }, (_, index) => `m${index + 1}`);

function settingOf({ name, host, cluster }: Member): object {
  const { size, state, database, home, oneHost, multicast } = cluster.plan;
  if (oneHost || state === 'home') return {};
  const network = cluster.network && { bind: host.address, secret: cluster.secret };
  if (state === 'voters') return { ...network, voters: founders(size), dataDir: join(home, cluster.name, name) };
  if (state === 'database') return { ...network, database, arbiterLeaseMs: 2000 };
  const seeds = multicast === false && { multicast, port: PORT, seeds: cluster.hosts.map(({ address }) => address) };
  return { ...network, ...seeds, quorum: Math.floor(size / 2) + 1 };
}

const coterie = (column: string, own: object = {}): System => ({
  column,
  command(member) {
    const { name, plan } = member.cluster;
    const { service, failureTimeoutMs, datagramBytes, nodeFlags = [], profile } = plan;
    const options = {
      name: member.name,
      failureTimeoutMs,
      maxDatagramBytes: datagramBytes,
      ...settingOf(member),
      ...own,
    };
    const flags = profile ? [...nodeFlags, '--cpu-prof', `--cpu-prof-dir=${profile}`] : nodeFlags;
    return node('coterie', [JSON.stringify({ cluster: name, service, options })], flags);
  },
});

/** A stack file from the JGroups jar, and what we change in it. */
function jgroups(column: string, stack: string, overrides: string[] = []): System {
  const command = ({ name, host, cluster }: Member) => {
    const { service = 'none', datagramBytes = 0, size } = cluster.plan;
    const datagrams = [`UDP:bundler.max_size=${datagramBytes}`, `FRAG2:frag_size=${datagramBytes - 200}`];
    return [
      ...java,
      '-Djava.net.preferIPv4Stack=true',
      // A test host has no name server to wait for.
      '-Djdk.net.hosts.file=/etc/hosts',
      'JGroupsDriver',
      ...[name, cluster.name, service, stack],
      ...[`UDP:bind_addr=${host.address}`, 'pbcast.GMS:print_local_addr=false'],
      ...(datagramBytes ? datagrams : []),
      ...overrides.map((override) => override.replace('FOUNDERS', founders(size).join())),
    ];
  };
  return { column, peer: true, java: true, command };
}

// The stock send queue overflows under full load and throughput collapses, which is no fair baseline.
const LONG_QUEUE = 'UDP:bundler.capacity=200000';

const BULK = [LONG_QUEUE, 'NAKACK4:xmit_interval=50'];
const DIRECT = ['UDP:bundler_type=no-bundler'];

export const systems: Record<string, System> = {
  coterie: coterie('Coterie'),
  'coterie-no-thread': coterie('thread: false', { thread: false }),
  'jgroups-stock': jgroups('JGroups stock', 'udp.xml'),
  'jgroups-tuned': jgroups('JGroups tuned', 'udp.xml', [
    'FD_ALL3:interval=200',
    'FD_ALL3:timeout=1000',
    'VERIFY_SUSPECT2:timeout=100',
    'MERGE3:min_interval=200',
    'MERGE3:max_interval=500',
    'pbcast.GMS:join_timeout=200',
  ]),
  'jgroups-nakack4': jgroups('JGroups tuned', 'udp-new.xml', BULK),
  'jgroups-direct': jgroups('JGroups tuned', 'udp.xml', DIRECT),
  'jgroups-encrypted': jgroups('JGroups encrypted', 'udp-new.xml', [...BULK, 'encrypt']),
  'jgroups-encrypted-direct': jgroups('JGroups encrypted', 'udp.xml', [...DIRECT, 'encrypt']),
  'jgroups-raft': jgroups('jgroups-raft', 'udp.xml', [LONG_QUEUE, 'raft=FOUNDERS']),
  'node-discover': { column: 'node-discover', peer: true, command: ({ name }) => node('node-discover', [name]) },
  floor: {
    column: 'Bare Node',
    command: ({ host, cluster }) =>
      node('floor', [String(cluster.hosts.indexOf(host)), ...cluster.hosts.map(({ address }) => address)]),
  },
};
