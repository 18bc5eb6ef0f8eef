// A simulated cluster with one message processor.
import { ClusterStore, MessageProcessor } from '../../src/index.ts';
import { CLUSTER, cluster, simulate } from './cluster.ts';

export const delay = (channel, ms) => new Promise((resolve) => channel.clock.after(ms, resolve));
export const range = (length) => Array.from({ length }, (_, n) => n);
export const storeOn = (channel, name = 'orders', limits = {}) =>
  new ClusterStore(channel, name, { volatile: true, ...limits });
export const failOn = (bad) => (payload) =>
  payload === bad ? Promise.reject(new Error('no such customer')) : undefined;

/** A manager, m, and workers. `calls` has every attempt. */
export async function setUp({ names = 'ab', handler = () => {}, faults = {}, limits = {}, ...options } = {}) {
  const sim = simulate(faults);
  const [m] = await cluster(sim, 'm');
  const calls = [];
  const channels = { m };
  const processors = {};
  async function join(name, { roles = ['worker'], ...own } = {}) {
    const channel = sim.channel({ name, roles });
    channels[name] = channel;
    processors[name] = new MessageProcessor(channel, 'forwarder', {
      store: storeOn(channel, 'orders', limits),
      role: 'worker',
      handler(payload, context) {
        calls.push({ payload, ...context, on: name, at: sim.now });
        return handler(payload, context, channel);
      },
      ...options,
      ...own,
    });
    await sim.run(channel.connect(CLUSTER));
    await sim.advance(100);
  }
  for (const name of names) await join(name);
  const manager = new MessageProcessor(m, 'forwarder');
  const store = storeOn(m);
  return {
    sim,
    channels,
    processors,
    manager,
    store,
    calls,
    join,
    put: (...payloads) => Promise.all(payloads.map((payload) => store.put(payload))),
    payloads: () => calls.map(({ payload }) => payload),
    entries: (folder) => m.registry.peekAll(`store/orders/${folder}/`).length,
    async spread() {
      await sim.advance(100);
      return (await manager.status()).workers.map(({ name, tasks }) => name + tasks).join(' ');
    },
  };
}
