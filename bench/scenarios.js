// Every row of the benchmark: what is done, to which systems, and what Coterie aims for.
// A row's `systems` may override its settings for one system. A target bounds Coterie's figure divided by the best
// of `systems` in `row` (this one unless named), or by a fixed `value`. Rows of one `batch` are measured together,
// and share their trials where they use the same system, service and trial.
import * as trials from './trials.js';

const STOCK = 'jgroups-stock';
const TUNED = 'jgroups-tuned';
const tuned = { against: 'tuned JGroups', systems: [TUNED] };
const bestOf = (...systems) => ({ against: 'JGroups’ best', systems });
const everyone = (...names) => Object.fromEntries(['coterie', ...names].map((name) => [name, {}]));

const FEW = { trials: 3 };
// A JGroups coordinator is its leader, so one trial serves both rows of a kill.
const LEADS = { service: 'election' };
// These trials are idle for half a minute or more, so each gets a cluster and waits while the rest of its batch runs.
const SLOW = { trials: 3, sideBySide: true, patienceMs: 240_000, jitterMs: 8000 };

const fill = (cluster) => cluster.fill();
const views = { group: 'failover', unit: 'ms', size: 5 };
const load = { group: 'load', size: 3, prepare: fill, warmUp: true };
const rate = { ...load, unit: '/s', higherIsBetter: true };
const idle = { group: 'idle', size: 3, trials: 1, sideBySide: true, needs: 'linux' };
const floor = { group: 'floors', size: 2, systems: { floor: {} } };

const multicast = (messageBytes) => ({
  ...rate,
  id: `multicast-${messageBytes}`,
  title: `Multicast, ${messageBytes.toLocaleString('en')} B messages`,
  trial: trials.multicast,
  messageBytes,
  sliceMs: 300,
  sameDatagrams: true,
  systems: everyone('jgroups-nakack2', 'jgroups-nakack4'),
  targets: [{ atLeast: 1, ...bestOf('jgroups-nakack2', 'jgroups-nakack4') }],
});

const counter = (inFlight, atLeast, ...stacks) => ({
  ...rate,
  id: `counter-${inFlight}`,
  title: `Counter, ${inFlight} in flight`,
  trial: trials.increment,
  service: 'counter',
  inFlight,
  sliceMs: 150,
  sameDatagrams: true,
  systems: everyone(...stacks),
  targets: [{ atLeast, ...bestOf(...stacks) }],
});

const growth = (size) => ({
  ...views,
  id: `members-${size}`,
  group: 'growth',
  title: `Coordinator killed, ${size} members`,
  trial: trials.kill,
  figure: 'view',
  size,
  quick: size === 10,
});

const loss = (percent, atLeast) => ({
  ...rate,
  id: `loss-${percent}`,
  group: 'growth',
  title: `Multicast, 1,000 B messages, ${percent}% loss`,
  needs: 'hosts',
  prepare: (cluster) => cluster.fill().then(() => cluster.network.setLoss(percent)),
  trial: trials.multicast,
  messageBytes: 1000,
  sliceMs: 250,
  targets: atLeast ? [{ atLeast, against: 'no loss', row: 'loss-0', systems: ['coterie'] }] : [],
});

const defaults = {
  trials: 20,
  restMs: 150,
  jitterMs: 0,
  patienceMs: 30_000,
  quick: true,
  systems: everyone(),
  targets: [],
};

export const scenarios = [
  {
    ...floor,
    id: 'bare-close',
    title: 'Process killed, until a TCP peer sees it',
    unit: 'ms',
    trial: trials.bareClose,
  },
  {
    ...views,
    id: 'kill',
    title: 'Coordinator killed, until the last view',
    batch: 'kill',
    trial: trials.kill,
    figure: 'view',
    systems: { coterie: {}, [TUNED]: LEADS, [STOCK]: { ...LEADS, ...FEW } },
    targets: [
      { atMost: 1 / 10, ...tuned },
      { atMost: 7, against: 'a bare TCP close', row: 'bare-close', systems: ['floor'] },
    ],
  },
  {
    ...views,
    id: 'elected',
    title: 'Leader killed, until the next leads',
    batch: 'kill',
    trial: trials.kill,
    figure: 'elected',
    service: 'election',
    systems: { ...everyone(TUNED), [STOCK]: FEW, 'node-discover': { ...FEW, jitterMs: 2000 } },
    targets: [{ atMost: 1 / 8, ...tuned }],
  },
  {
    ...views,
    id: 'leave',
    title: 'Coordinator leaves',
    batch: 'replace',
    trial: trials.replace,
    figure: 'leave',
    systems: everyone(TUNED, STOCK),
    targets: [
      { atMost: 1 / 3, ...bestOf(STOCK, TUNED) },
      { atMost: 1, against: 'a kill', row: 'kill', systems: ['coterie'] },
    ],
  },
  {
    ...views,
    id: 'join',
    title: 'A fresh process joins',
    batch: 'replace',
    trial: trials.replace,
    figure: 'join',
    systems: everyone(TUNED, STOCK),
    targets: [{ atMost: 1 / 4, ...bestOf(STOCK, TUNED) }],
  },
  { ...views, id: 'first-view', title: 'First view on one host', trial: trials.first('view'), size: 1, oneHost: true },
  {
    ...views,
    id: 'first-leader',
    title: 'First leader on one host',
    trial: trials.first('elected'),
    size: 1,
    oneHost: true,
    service: 'election',
    systems: { ...everyone(TUNED), [STOCK]: FEW, 'node-discover': FEW },
    targets: [{ atMost: 1 / 10, ...tuned }],
  },
  {
    ...views,
    id: 'pause',
    title: 'Coordinator paused',
    batch: 'silence',
    trial: trials.pause,
    failureTimeoutMs: 1000,
    jitterMs: 250,
    systems: { ...everyone(TUNED), [STOCK]: SLOW },
    targets: [
      { atMost: 1, ...tuned },
      { atMost: 1, ...tuned, statistic: 'p99' },
      { atMost: 1.1, against: 'the time-out', value: 1000 },
    ],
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
  multicast(100),
  multicast(1000),
  {
    ...floor,
    id: 'bare-request',
    title: 'UDP round trip',
    unit: 'µs',
    prepare: trials.startEcho,
    warmUp: true,
    trial: trials.bareRequest,
  },
  {
    ...load,
    id: 'request',
    title: 'Request and reply',
    unit: 'µs',
    trial: trials.request,
    service: 'rpc',
    sameDatagrams: true,
    systems: everyone('jgroups-direct'),
    targets: [{ atMost: 1, ...bestOf('jgroups-direct') }],
  },
  counter(100, 1, 'jgroups-nakack2', 'jgroups-nakack4'),
  counter(1, 1 / 2, 'jgroups-direct'),
  {
    ...idle,
    id: 'idle-memory',
    title: 'Idle member, resident memory',
    unit: 'MiB',
    trial: trials.idleMemory,
    systems: everyone(TUNED, STOCK),
    targets: [{ atMost: 0.8, ...bestOf(STOCK, TUNED) }],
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
  ...[3, 5, 10, 25, 50].map(growth),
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
    targets: [{ atMost: 1.1, against: 'flat', value: 1, statistic: 'p99' }],
  },
].map((scenario) => ({ ...defaults, batch: scenario.id, ...scenario }));
