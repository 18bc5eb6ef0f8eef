// @ts-check
import * as coterie from 'coterie';
import { report, serve, timeEach } from './serve.js';

const { cluster, service, options } = JSON.parse(process.argv[2] ?? '');
const END_OF_RUN = Buffer.alloc(1);

/** @type {coterie.Channel<Buffer>} */
const channel = new coterie.Channel(options);
channel.on('view', (view) => report('view', { members: view.members.map((member) => member.name) }));

let delivered = 0;
channel.on('message', ({ payload }) => {
  if (payload.length > END_OF_RUN.length) {
    delivered++;
    return;
  }
  report('delivered', { count: delivered });
  delivered = 0;
});

if (service === 'election') new coterie.LeaderElection(channel).on('elected', () => report('elected'));
/** @type {coterie.Rpc} */
let rpc;
/** @type {coterie.Counter} */
let counter;
if (service === 'rpc') rpc = new coterie.Rpc(channel, 'bench', { echo: (payload) => payload });
if (service === 'counter') counter = new coterie.Counter(channel, 'bench', { volatile: !channel.durable });

const ballast = [];
let written = 0;

/**
 * Resolves with the number of calls that were made.
 * @param {number} inFlight @param {number} durationMs @param {() => Promise<unknown>} call
 */
async function repeat(inFlight, durationMs, call) {
  const deadline = performance.now() + durationMs;
  let done = 0;
  const work = async () => {
    for (; performance.now() < deadline; done++) await call();
  };
  await Promise.all(Array.from({ length: inFlight }, work));
  return done;
}

await serve({
  connect: async () => void (await channel.connect(cluster)),
  ready: async () => void (await channel.ready()),
  leave: () => channel.close(),

  async multicast(bytes, durationMs) {
    const payload = Buffer.alloc(bytes);
    const deadline = performance.now() + durationMs;
    let sent = 0;
    for (; sent % 100 !== 0 || performance.now() < deadline; sent++) await channel.send(payload);
    await channel.send(END_OF_RUN);
    return sent;
  },

  request(bytes, count) {
    const payload = Buffer.alloc(bytes);
    return timeEach(count, () => rpc.call(channel.view.coordinator, 'echo', payload));
  },

  increment: (inFlight, durationMs) => repeat(inFlight, durationMs, () => counter.increment()),

  put(inFlight, durationMs, keys, bytes) {
    const value = Buffer.alloc(bytes);
    return repeat(inFlight, durationMs, () => channel.registry.put(`bench/keys/${written++ % keys}`, value));
  },

  ballast(mebibytes) {
    for (let filled = 0; filled < mebibytes; filled++) ballast.push(new Array(2 ** 17).fill(0.5));
  },

  memory() {
    // The second collection frees the buffers that the first found dead.
    globalThis.gc?.();
    globalThis.gc?.();
    const { rss, heapUsed, external } = process.memoryUsage();
    return { residentBytes: rss, liveBytes: heapUsed + external };
  },
});
