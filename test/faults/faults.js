// The faults. Each gets the cluster and a step of the schedule: a `victim` (a running process), the hosts on its side
// (`near`, its own first) and on the other (`far`), a time `forMs` and a `percent`.

export const PROCESS_FAULTS = {
  kill: (_, { victim }) => victim.kill(),
  async restart(cluster, { victim }) {
    await victim.kill();
    cluster.start(victim.name);
  },
  async 'kill-all'(cluster) {
    await Promise.all(cluster.running.map((member) => member.kill()));
    cluster.startMissing();
  },
  leave: (_, { victim }) => victim.leave(),
  pause(_, { victim: { child }, forMs }) {
    child.kill('SIGSTOP');
    setTimeout(() => child.kill('SIGCONT'), forMs).unref();
  },
  block: (_, { victim, forMs }) => victim.block(forMs),
};

export const NETWORK_FAULTS = {
  split: ({ network }, { near, far }) => network.split(near, far),
  async 'split-reset'({ network }, { near, far }) {
    await network.reject('reset', near, far);
    await Promise.all(near.map((host) => host.resetConnections(far)));
  },
  async 'split-icmp'({ network }, { near, far }) {
    await network.reject('icmp', near, far);
    await Promise.all(far.map((host) => host.resetConnections(near)));
  },
  mute: ({ network }, { near, far }) => network.block(near, far),
  deafen: ({ network }, { near, far }) => network.block(far, near),
  /** One host still reaches both sides. */
  'split-bridged': ({ network }, { near, far }) => network.split(near, far.slice(1)),
  /** The victim is that host. */
  'split-around': ({ network }, { near, far }) => {
    const others = [...near.slice(1), ...far];
    return network.split(others.slice(0, 2), others.slice(2));
  },
  loss: ({ network }, { percent }) => network.setLoss(percent),
  'multicast-loss': ({ network }) => network.blockMulticast(),
  'link-down': (_, { near: [host] }) => host.setLink(false),
  /** Nobody sees the process end. */
  async 'power-cut'(_, { victim, near: [host] }) {
    await host.setLink(false);
    await victim.kill();
  },
};

export const ARBITER_FAULTS = {
  'arbiter-down': ({ arbiterHost }) => arbiterHost.setLink(false),
  /** They still reach the other members. */
  'arbiter-cut': ({ network, arbiterHost }, { near }) => network.split(near, [arbiterHost]),
  /** They reach neither the other members nor the arbiter. */
  'arbiter-far': ({ network, arbiterHost }, { near, far }) => network.split(near, [...far, arbiterHost]),
};

export const FAULTS = { ...PROCESS_FAULTS, ...NETWORK_FAULTS, ...ARBITER_FAULTS };

export async function mendNetwork({ network, setting }) {
  if (setting === 'host') return;
  await Promise.all([network.heal(), network.setLoss(0), ...network.hosts.map((host) => host.setLink(true))]);
}
