// The systems under test: how to start one member of each.
import { fileURLToPath } from 'node:url';
import { java } from './jgroups.js';

const node = (driver, args, flags = []) => [
  process.execPath,
  ...flags,
  fileURLToPath(new URL(`drivers/${driver}.js`, import.meta.url)),
  ...args,
];

function coterie({ name, host, cluster }) {
  const { size, service, failureTimeoutMs, datagramBytes, oneHost, nodeFlags = [], profile } = cluster.plan;
  const options = { name, failureTimeoutMs, maxDatagramBytes: datagramBytes };
  if (cluster.network && !oneHost) {
    Object.assign(options, { bind: host.address, secret: cluster.secret, quorum: Math.floor(size / 2) + 1 });
  }
  const flags = profile ? [...nodeFlags, '--cpu-prof', `--cpu-prof-dir=${profile}`] : nodeFlags;
  return node('coterie', [JSON.stringify({ cluster: cluster.name, service, options })], flags);
}

/** A stack file from the JGroups jar, and what we change in it. */
function jgroups(column, stack, overrides = []) {
  const command = ({ name, host, cluster }) => {
    const { service = 'none', datagramBytes } = cluster.plan;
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
      ...overrides,
    ];
  };
  return { column, peer: true, java: true, command };
}

// The stock send queue overflows under full load and throughput collapses, which is no fair baseline.
const LONG_QUEUE = 'UDP:bundler.capacity=200000';

/** Systems that share a column compete for it: the table shows the best. */
export const systems = {
  coterie: { column: 'Coterie', command: coterie },
  'jgroups-stock': jgroups('JGroups stock', 'udp.xml'),
  'jgroups-tuned': jgroups('JGroups tuned', 'udp.xml', [
    'FD_ALL3:interval=200',
    'FD_ALL3:timeout=1000',
    'VERIFY_SUSPECT2:timeout=100',
    'MERGE3:min_interval=200',
    'MERGE3:max_interval=500',
    'pbcast.GMS:join_timeout=200',
  ]),
  'jgroups-nakack2': jgroups('JGroups tuned', 'udp.xml', [LONG_QUEUE, 'pbcast.NAKACK2:xmit_interval=50']),
  'jgroups-nakack4': jgroups('JGroups tuned', 'udp-new.xml', [LONG_QUEUE, 'NAKACK4:xmit_interval=50']),
  'jgroups-direct': jgroups('JGroups tuned', 'udp.xml', ['UDP:bundler_type=no-bundler']),
  'node-discover': { column: 'node-discover', peer: true, command: ({ name }) => node('node-discover', [name]) },
  floor: {
    column: 'Bare Node',
    command: ({ host, cluster }) =>
      node('floor', [host.address, cluster.hosts.find((other) => other !== host).address]),
  },
};
