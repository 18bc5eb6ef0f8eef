// Every row of the benchmark: what is done, to which systems, and what Coterie aims for.
import type { Cluster } from './cluster.ts';
import * as floors from './floors.ts';
import * as trials from './trials.ts';
import type { Scenario, Target } from './types.ts';

type Draft = Pick<Scenario, 'id' | 'group' | 'title' | 'unit' | 'size' | 'trial'> & Partial<Scenario>;

const NO_THREAD = 'coterie-no-thread';
const STOCK = 'jgroups-stock';
const TUNED = 'jgroups-tuned';
const BULK = 'jgroups-nakack4';
const DIRECT = 'jgroups-direct';
const ENCRYPTED_BULK = 'jgroups-encrypted';
const ENCRYPTED_DIRECT = 'jgroups-encrypted-direct';
const RAFT = 'jgroups-raft';

const against = (words: string, ...systems: string[]) => ({ against: words, systems });
const tuned = against('tuned JGroups', TUNED);
const jgroups = against('JGroups’ best', STOCK, TUNED);
const sealedFloor = (row: string) => ({ ...against('the sealed floor', 'floor'), row });
const everyone = (...names: string[]) => Object.fromEntries(['coterie', ...names].map((name) => [name, {}]));

const FEW = { trials: 3 };
// A JGroups coordinator is its leader, so one trial serves both rows of a kill.
const LEADS = { service: 'election' } as const;
// These trials are idle for half a minute or more, so each gets a cluster and waits while the rest of its batch runs.
const SLOW = { trials: 3, sideBySide: true, patienceMs: 240_000, jitterMs: 8000 };

const fill = (cluster: Cluster) => cluster.fill();
const views = { group: 'failover', unit: 'ms', size: 5 };
const kills = { ...views, trial: trials.kill, figure: 'view' };
const load = { group: 'load', size: 3, prepare: fill, warmUp: true };
const rate = { ...load, unit: '/s', higherIsBetter: true };
const idle = { group: 'idle', size: 3, trials: 1, sideBySide: true, needs: 'linux' } as const;
const floor = { group: 'floors', size: 2, systems: { floor: {} } };
const warmFloor = { ...floor, prepare: floors.start, warmUp: true };
const floorRate = { ...warmFloor, size: 3, unit: '/s', higherIsBetter: true, sameDatagrams: true, sliceMs: 200 };
const bytes = (count: number) => `${count.toLocaleString('en')} B`;

const multicast = (messageBytes: number): Draft => ({
  ...rate,
  id: `multicast-${messageBytes}`,
  title: `Multicast, ${bytes(messageBytes)} messages`,
  trial: trials.multicast,
  messageBytes,
  sliceMs: 300,
  sameDatagrams: true,
  systems: everyone(NO_THREAD, BULK, ENCRYPTED_BULK),
  targets: [
    { atLeast: 0.6, ...sealedFloor(`sealed-multicast-${messageBytes}`) },
    { atLeast: 1, ...against('encrypted JGroups', ENCRYPTED_BULK) },
  ],
});

const smallLinks = { ...rate, needs: 'hosts', trial: trials.multicast, messageBytes: 1000, sliceMs: 300 } as const;

const counter = (inFlight: number, systems: string[], targets: Target[]): Draft => ({
  ...rate,
  id: `counter-${inFlight}`,
  title: `Counter in memory, ${inFlight} in flight`,
  trial: trials.increment,
  service: 'counter',
  inFlight,
  sliceMs: 150,
  sameDatagrams: true,
  systems: everyone(NO_THREAD, RAFT, ...systems),
  targets,
});

const lasting = (state: NonNullable<Scenario['state']>, words: string, inFlight: number): Draft => ({
  ...rate,
  id: `counter-${state}-${inFlight}`,
  group: 'lasting',
  title: `Counter ${words}, ${inFlight} in flight`,
  trial: trials.increment,
  service: 'counter',
  state,
  inFlight,
  sliceMs: 150,
  quick: inFlight === 1,
  ...(state === 'database' && { needs: 'database' }),
});

const growth = (size: number): Draft[] => {
  const row = {
    ...kills,
    batch: `members-${size}`,
    group: 'growth',
    size,
    quick: size === 10,
    trials: size > 10 ? 5 : 20,
    // The start of so many keeps two cores busy for seconds after the last has joined, and a failover then never ends.
    ...(size > 10 && { restMs: 6000 }),
  };
  const targets = size === 50 ? [{ atMost: 2, ...against('that with 5', 'coterie'), row: 'members-5-cpu' }] : [];
  return [
    { ...row, id: `members-${size}`, title: `Coordinator killed, ${size} members` },
    {
      ...row,
      id: `members-${size}-cpu`,
      title: 'The same, CPU for each member',
      figure: 'cpu',
      needs: 'linux',
      targets,
    },
  ];
};

const loss = (percent: number, atLeast?: number): Draft => ({
  ...smallLinks,
  id: `loss-${percent}`,
  group: 'growth',
  title: `Multicast, 1,000 B messages, ${percent}% loss`,
  prepare: (cluster) => cluster.fill().then(() => cluster.links.setLoss(percent)),
  targets: atLeast ? [{ atLeast, ...against('no loss', 'coterie'), row: 'loss-0' }] : [],
});

const failover: Draft[] = [
  {
    ...kills,
    id: 'kill',
    title: 'Coordinator killed, until the last view',
    batch: 'kill',
    systems: { coterie: {}, [TUNED]: LEADS, [STOCK]: { ...LEADS, ...FEW } },
    targets: [{ atMost: 1 / 10, ...tuned }],
  },
  {
    ...kills,
    ...LEADS,
    id: 'elected',
    title: 'Leader killed, until the next leads',
    batch: 'kill',
    figure: 'elected',
    systems: { ...everyone(TUNED), [STOCK]: FEW, 'node-discover': { ...FEW, jitterMs: 2000 } },
    targets: [{ atMost: 1 / 8, ...tuned }],
  },
  { ...kills, ...FEW, id: 'kill-heap', title: 'Coordinator with a 500 MB heap killed', ballastMiB: 500, quick: false },
  {
    ...views,
    id: 'kill-load',
    title: 'Coordinator killed under load',
    trial: trials.killUnderLoad,
    service: 'counter',
    inFlight: 100,
    sliceMs: 600,
    trials: 10,
  },
  {
    ...kills,
    ...SLOW,
    id: 'kill-idle',
    title: 'Coordinator killed after ten idle minutes',
    restMs: 600_000,
    onRequest: true,
  },
  {
    ...views,
    id: 'leave',
    title: 'Coordinator leaves',
    batch: 'replace',
    trial: trials.replace,
    figure: 'leave',
    systems: everyone(TUNED, STOCK),
    targets: [{ atMost: 0.4, ...jgroups }],
  },
  {
    ...views,
    id: 'join',
    title: 'A fresh process joins',
    batch: 'replace',
    trial: trials.replace,
    figure: 'join',
    systems: everyone(TUNED, STOCK),
    targets: [{ atMost: 1 / 5, ...jgroups }],
  },
  ...(['connect', 'start'] as const).map((figure) => ({
    ...views,
    ...LEADS,
    id: `lead-from-${figure}`,
    title: figure === 'start' ? 'Process start, until it leads' : 'connect(), until a lone process leads',
    batch: 'first',
    trial: trials.firstLeader,
    figure,
    size: 1,
    oneHost: true,
    systems: { ...everyone(NO_THREAD, TUNED), [STOCK]: FEW, 'node-discover': FEW },
  })),
  {
    ...views,
    id: 'pause',
    title: 'Coordinator paused',
    batch: 'silence',
    trial: trials.pause,
    failureTimeoutMs: 1000,
    jitterMs: 250,
    systems: { ...everyone(TUNED), [STOCK]: SLOW },
    targets: [{ atMost: 1, ...tuned }],
  },
  {
    ...views,
    id: 'merge',
    title: 'Split healed, until merged',
    batch: 'silence',
    trial: trials.merge,
    needs: 'hosts',
    // A trial starts no process and is nearly all waiting, so the systems need not take turns.
    prepare: fill,
    together: true,
    restMs: 0,
    jitterMs: 500,
    systems: { ...everyone(TUNED), [STOCK]: SLOW },
    targets: [{ atMost: 1 / 2, ...tuned }],
  },
];

const underLoad: Draft[] = [
  multicast(100),
  multicast(1000),
  {
    ...smallLinks,
    id: 'small-links',
    title: 'Multicast, 1,000 B messages, 1,500 B links',
    sameDatagrams: 1400,
    systems: everyone(NO_THREAD, BULK),
    targets: [{ atLeast: 1, ...against('plain JGroups', BULK) }],
  },
  {
    ...smallLinks,
    id: 'small-links-unicast',
    title: 'The same, with multicast: false',
    multicast: false,
    systems: everyone(NO_THREAD),
    targets: [{ atLeast: 1, against: '80,000 a second', value: 80_000 }],
  },
  {
    ...load,
    id: 'request',
    title: 'Request and reply',
    unit: 'µs',
    trial: trials.request,
    service: 'rpc',
    sameDatagrams: true,
    systems: everyone(NO_THREAD, DIRECT, ENCRYPTED_DIRECT),
    targets: [
      { of: NO_THREAD, atMost: 1.7, ...sealedFloor('sealed-request') },
      { of: NO_THREAD, atMost: 2, ...against('plain JGroups', DIRECT) },
    ],
  },
  counter(100, [BULK], [{ atLeast: 1, ...against('plain JGroups', BULK) }]),
  counter(
    1,
    [DIRECT],
    [
      { of: NO_THREAD, atLeast: 1, ...against('jgroups-raft', RAFT) },
      { of: NO_THREAD, atLeast: 0.6, ...sealedFloor('sealed-commit') },
    ],
  ),
  {
    ...counter(100, [], []),
    id: 'many-keys',
    title: 'Writes of 100 B to 10,000 keys, 100 in flight',
    trial: trials.put,
    systems: everyone(NO_THREAD),
  },
  ...[1, 100].map((inFlight) => lasting('home', 'in the home folder', inFlight)),
  ...[1, 100].map((inFlight) => lasting('voters', 'on three voters', inFlight)),
  ...[1, 100].map((inFlight) => lasting('database', 'in PostgreSQL', inFlight)),
];

const bare: Draft[] = [
  { ...floor, id: 'bare-close', title: 'Process killed, until a TCP peer sees it', unit: 'ms', trial: floors.close },
  { ...warmFloor, id: 'bare-request', title: 'UDP round trip', unit: 'µs', trial: floors.request(false) },
  { ...warmFloor, id: 'sealed-request', title: 'Sealed UDP round trip', unit: 'µs', trial: floors.request(true) },
  { ...floorRate, id: 'sealed-commit', title: 'Sealed commit on three processes, 1 in flight', trial: floors.commit },
  ...[100, 1000].map((messageBytes) => ({
    ...floorRate,
    id: `sealed-multicast-${messageBytes}`,
    title: `Sealed multicast with no repair, ${bytes(messageBytes)} messages`,
    trial: floors.multicast,
    messageBytes,
  })),
];

const others: Draft[] = [
  {
    ...idle,
    id: 'idle-memory',
    title: 'Idle member, resident memory',
    unit: 'MiB',
    trial: trials.idleMemory,
    systems: everyone(NO_THREAD, TUNED, STOCK),
    targets: [
      { atMost: 1, ...jgroups },
      { of: NO_THREAD, atMost: 0.8, ...jgroups },
    ],
  },
  {
    ...idle,
    id: 'idle-cpu',
    title: 'Idle member, share of a core',
    unit: '%',
    trial: trials.idleCpu,
    systems: everyone(TUNED, STOCK),
    targets: [{ atMost: 1, ...tuned }],
  },
  ...[5, 10, 50].flatMap(growth),
  loss(0),
  loss(1, 1 / 2),
  loss(5, 1 / 4),
  {
    id: 'soak',
    group: 'soak',
    title: 'Memory growth under load and churn',
    unit: '×',
    onRequest: true,
    size: 5,
    prepare: fill,
    trial: trials.soak,
    trials: 1,
    service: 'counter',
    messageBytes: 1000,
    inFlight: 100,
    sliceMs: 2000,
    nodeFlags: ['--expose-gc'],
    // Only without the thread is the stack's heap among the live bytes.
    systems: everyone(NO_THREAD),
    together: true,
    targets: ['coterie', NO_THREAD].map((of) => ({ of, atMost: 1.1, against: 'flat', value: 1, statistic: 'p99' })),
  },
];

const defaults = {
  trials: 20,
  restMs: 150,
  jitterMs: 0,
  patienceMs: 30_000,
  quick: true,
  systems: everyone(),
  targets: [],
};

export const scenarios: Scenario[] = [...failover, ...underLoad, ...bare, ...others].map((draft) => ({
  ...defaults,
  batch: draft.id,
  ...draft,
}));
