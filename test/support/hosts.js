// Test hosts on Linux: one network namespace for each, joined by a bridge that lives in a namespace of its own.
// No namespace has a name or a link to the machine's. Each lasts only while a process is in it, and every such
// process is killed when this one dies, so even a crash leaves nothing behind.
import { execFile, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { networkInterfaces } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';

/** The only interface of a test host, beside loopback. */
export const INTERFACE = 'testhost0';
const MAX_HOSTS = 250;
const PROXY_PORT = 15006;
const DIE_WITH_PARENT = ['setpriv', '--pdeathsig', 'KILL'];
const LINK_UP = [`link set ${INTERFACE} up`, `route replace 224.0.0.0/4 dev ${INTERFACE}`];
const REJECTIONS = {
  reset: ['meta l4proto tcp reject with tcp reset', 'drop'],
  icmp: ['reject with icmp type port-unreachable'],
};

// Anyone but root gets the rights that it takes from a user namespace.
const isRoot = process.getuid?.() === 0;
const NEW_USER = isRoot ? [] : ['--user', '--map-root-user'];
const SAME_USER = isRoot ? [] : ['--user', '--preserve-credentials'];
const env = { ...process.env, PATH: `${process.env.PATH}:/usr/sbin:/sbin` };

/** Says why this machine cannot make test hosts, or returns undefined if it can. */
export function whyNoHosts() {
  const probe = 'ip link add probe type bridge && nft add table bridge probe';
  const { status, error, stderr } = spawnSync('unshare', [...NEW_USER, '--net', 'sh', '-c', probe], { env });
  if (status === 0) return undefined;
  const cause = error?.message ?? `${stderr}`.trim();
  return `Test hosts need Linux, util-linux, iproute2, nftables, and root or user namespaces: ${cause}`;
}

/** For programs that multicast on whatever interface they find: throws anywhere but on a test host. */
export function assertOnTestHost() {
  const names = Object.keys(networkInterfaces()).filter((name) => name !== 'lo');
  if (names.join() !== INTERFACE) throw new Error('This program runs only on a test host');
}

class Namespace {
  #processes = new Set();
  #holder;

  /** Makes the namespace, with the rights of `outer` if given. */
  async open(outer) {
    const hold = ['--net', ...DIE_WITH_PARENT, 'sh', '-c', 'echo; exec cat'];
    const holder = outer ? outer.spawn('unshare', hold) : spawn('unshare', [...NEW_USER, ...hold], { env });
    this.#holder = this.#track(holder);
    await new Promise((resolve, reject) => {
      holder.stdout.once('data', resolve);
      holder.once('error', reject);
      holder.once('exit', () => reject(new Error(whyNoHosts() ?? 'Could not make a network namespace')));
    });
  }

  /** Stands for the namespace in `ip link ... netns`. */
  get pid() {
    return this.#holder.pid;
  }

  /** As `child_process.spawn`. The child's pid is the command's own, so signals reach it. */
  spawn(command, args = [], options = {}) {
    return this.#track(spawn('nsenter', this.#enter(command, args), { env, ...options }));
  }

  /** Runs a command to its end, and returns its output. */
  async run(command, args = [], input = '') {
    const running = promisify(execFile)('nsenter', this.#enter(command, args), { env });
    // A command that ends without reading says why through its exit code.
    running.child.stdin.on('error', () => {}).end(input);
    return (await running).stdout;
  }

  async ip(commands) {
    await this.run('ip', ['-batch', '-'], `${commands.join('\n')}\n`);
  }

  /** Applies nftables commands as one transaction. */
  async nft(commands) {
    await this.run('nft', [commands.join('; ')]);
  }

  async close() {
    await Promise.all([...this.#processes].map((child) => child.kill('SIGKILL') && once(child, 'exit')));
  }

  #enter(command, args) {
    // If the holder were gone, its pid could belong to a process in the machine's namespace.
    if (!this.#processes.has(this.#holder)) throw new Error('This test host is closed');
    return ['--target', `${this.pid}`, ...SAME_USER, '--net', ...DIE_WITH_PARENT, command, ...args];
  }

  #track(child) {
    this.#processes.add(child);
    return child.once('exit', () => this.#processes.delete(child));
  }
}

class Host extends Namespace {
  containers = [];

  constructor(number) {
    super();
    this.address = `10.77.0.${number}`;
    /** The bridge's end of this host's link. */
    this.bridgePort = `port${number}`;
  }

  /** Aborts this host's TCP connections with those hosts. An idle one would not notice a firewall for a long time. */
  async resetConnections(others) {
    await this.run('ss', ['--kill', '--tcp', others.map(({ address }) => `dst ${address}`).join(' or ')]);
  }

  /** For processes that see another host name, and other files in /etc: `files` maps a name there to a path. */
  withSystem({ hostname = 'testhost', files = {} }) {
    const mounts = Object.entries(files).map(([name, path]) => `mount --bind '${path}' /etc/${name}`);
    const script = [`hostname ${hostname}`, ...mounts, 'exec "$@"'].join(' && ');
    const prefix = ['--mount', '--uts', 'sh', '-c', script, 'sh'];
    return { spawn: (command, args, options) => this.spawn('unshare', [...prefix, command, ...args], options) };
  }

  /** A container behind this host, as Docker makes one: its own port `inner` is published as this host's `outer`. */
  async container(outer, inner) {
    const container = new Namespace();
    this.containers.push(container);
    await container.open(this);
    await this.ip([
      `link add docker0 up type veth peer name ${INTERFACE} netns ${container.pid}`,
      'address add 172.17.0.1/24 dev docker0',
    ]);
    await container.ip([
      'link set lo up',
      `address add 172.17.0.2/24 dev ${INTERFACE}`,
      `link set ${INTERFACE} up`,
      'route add default via 172.17.0.1',
    ]);
    await this.run('sh', ['-c', 'echo 1 > /proc/sys/net/ipv4/ip_forward']);
    await this.nft([
      'add table ip docker',
      'add chain ip docker in { type nat hook prerouting priority -100; }',
      'add chain ip docker out { type nat hook postrouting priority 100; }',
      `add rule ip docker in ip daddr ${this.address} meta l4proto { tcp, udp } th dport ${outer} dnat to 172.17.0.2:${inner}`,
      'add rule ip docker out ip saddr 172.17.0.2 masquerade',
    ]);
    await untilUp(async () => (await container.run('ip', ['link', 'show', INTERFACE])).includes('state UP'));
    return container;
  }

  /** Gives the interface these IPv4 addresses, and no others. */
  async setAddresses(...addresses) {
    await this.run('ip', ['-4', 'address', 'flush', 'dev', INTERFACE]);
    await this.ip([...addresses.map((address) => `address add ${address}/24 dev ${INTERFACE}`), ...LINK_UP]);
  }

  /** Has a service mesh's sidecar take the TCP calls from other hosts to this port. Resolves to a function that ends it. */
  async proxy(port) {
    const script = `
      const net = require('node:net');
      net.createServer((outer) => {
        const inner = net.connect(${port}, '${this.address}');
        outer.on('error', () => inner.destroy()).pipe(inner).on('error', () => outer.destroy()).pipe(outer);
      }).listen(${PROXY_PORT}, () => console.log());`;
    const child = this.spawn(process.execPath, ['-e', script]);
    await once(child.stdout, 'data');
    await this.nft([
      'add table ip mesh',
      'add chain ip mesh in { type nat hook prerouting priority -100; }',
      `add rule ip mesh in tcp dport ${port} redirect to ${PROXY_PORT}`,
    ]);
    return () => child.kill('SIGKILL') && once(child, 'exit');
  }

  /** As `ifdown` and `ifup` would. The kernel forgets the route to multicast groups in between. */
  async setLink(up) {
    await this.ip(up ? LINK_UP : [`link set ${INTERFACE} down`]);
  }
}

/** A private LAN. Faults touch IP packets only, so a heal never waits for an ARP retry. */
export class Network {
  /** @type {Host[]} */
  hosts = [];
  /** The outer namespace. */
  bridge = new Namespace();
  #rejecting = new Set();

  static async create(hostCount, { mtuBytes = 1500 } = {}) {
    if (!(Number.isInteger(hostCount) && hostCount >= 1 && hostCount <= MAX_HOSTS)) {
      throw new RangeError(`A test network has 1 to ${MAX_HOSTS} hosts`);
    }
    const network = new Network();
    try {
      await network.#build(hostCount, mtuBytes);
    } catch (error) {
      await network.close();
      throw error;
    }
    return network;
  }

  /** Silently drops all packets between hosts of different sides. A host on no side still reaches everyone. */
  async split(...sides) {
    const rules = sides.flatMap((from) => sides.filter((to) => to !== from).map((to) => dropRule(from, to)));
    await this.bridge.nft(rules);
  }

  /** Silently drops packets in one direction. */
  async block(from, to) {
    await this.bridge.nft([dropRule(from, to)]);
  }

  /**
   * Splits two sides as a firewall that answers would: with a TCP `reset`, or with an `icmp` error. Either makes a
   * living host look like one whose port is closed.
   */
  async reject(how, left, right) {
    const shut = async (host, others) => {
      const from = `add rule ip rejections input ip saddr { ${others.map(({ address }) => address).join(', ')} }`;
      this.#rejecting.add(host);
      await host.nft([
        'add table ip rejections',
        'add chain ip rejections input { type filter hook input priority 0; }',
        // The other side's rejections have to get through.
        ...['meta l4proto icmp accept', 'tcp flags rst accept', ...REJECTIONS[how]].map((rule) => `${from} ${rule}`),
      ]);
    };
    await Promise.all([...left.map((host) => shut(host, right)), ...right.map((host) => shut(host, left))]);
  }

  /** Drops all multicast, and lets unicast through. */
  async blockMulticast() {
    await this.bridge.nft(['add rule bridge faults splits ip daddr 224.0.0.0/4 drop']);
  }

  /** Silently drops larger IP packets to and from this host, as a tunnel with no ICMP does. */
  async narrow({ bridgePort }, mtuBytes) {
    const rule = (way) => `add rule bridge faults splits ${way} ${bridgePort} ip length > ${mtuBytes} drop`;
    await this.bridge.nft([rule('iifname'), rule('oifname')]);
  }

  /** Silently drops all TCP. */
  async blockTcp() {
    await this.bridge.nft(['add rule bridge faults splits ip protocol tcp drop']);
  }

  /** Slows what reaches this host, behind a queue of so many bytes. */
  async slowDown({ bridgePort }, megabits, queueBytes) {
    const shaper = `tbf rate ${megabits}mbit burst 16kb limit ${queueBytes}`;
    await this.bridge.run('tc', `qdisc replace dev ${bridgePort} root ${shaper}`.split(' '));
  }

  /** Ends every split, block and rejection. */
  async heal() {
    const opened = [...this.#rejecting].map((host) => host.nft(['delete table ip rejections']));
    this.#rejecting.clear();
    await Promise.all([this.bridge.nft(['flush chain bridge faults splits']), ...opened]);
  }

  /** Drops this share of frames at random, for each receiver separately. 0 ends the loss. */
  async setLoss(percent) {
    if (!(percent >= 0 && percent <= 100)) throw new RangeError('Loss is a percentage, from 0 to 100');
    const rule = `add rule bridge faults loss ether type ip numgen random mod 10000 >= ${Math.round(10000 - percent * 100)} drop`;
    await this.bridge.nft(['flush chain bridge faults loss', ...(percent > 0 ? [rule] : [])]);
  }

  /** Silently drops IP packets over this size, as a tunnel that sends no ICMP errors does. */
  async dropOver(bytes) {
    await this.bridge.nft([`add rule bridge faults splits ip length > ${bytes} drop`]);
  }

  /** Deletes the host's interface and makes it again, as a VPN does that reconnects. */
  async replaceInterface(host) {
    await host.ip([`link delete ${INTERFACE}`]);
    await this.#plugIn(host, 1500);
    await this.#untilForwarding();
  }

  /** Kills everything that was spawned on the hosts. */
  async close() {
    const containers = this.hosts.flatMap((host) => host.containers);
    await Promise.all([...containers, ...this.hosts, this.bridge].map((namespace) => namespace.close()));
  }

  async #build(hostCount, mtuBytes) {
    await this.bridge.open();
    // Without snooping the bridge floods multicast, so nothing depends on when an IGMP report arrives.
    await this.bridge.ip(['link add lan up type bridge mcast_snooping 0']);
    await this.bridge.nft([
      'add table bridge faults',
      'add chain bridge faults splits { type filter hook forward priority 0; }',
      'add chain bridge faults loss { type filter hook forward priority 1; }',
    ]);
    for (let number = 1; number <= hostCount; number++) {
      const host = new Host(number);
      this.hosts.push(host);
      await host.open(this.bridge);
      await this.#plugIn(host, mtuBytes);
    }
    await this.#untilForwarding();
  }

  async #plugIn(host, mtuBytes) {
    const farEnd = `name ${INTERFACE} mtu ${mtuBytes} netns ${host.pid}`;
    await this.bridge.ip([`link add ${host.bridgePort} up mtu ${mtuBytes} master lan type veth peer ${farEnd}`]);
    await host.ip([
      'link set lo up',
      `link set ${INTERFACE} addrgenmode none`,
      `address add ${host.address}/24 broadcast + dev ${INTERFACE}`,
      ...LINK_UP,
    ]);
  }

  #untilForwarding() {
    return untilUp(async () => {
      const ports = JSON.parse(await this.bridge.run('bridge', ['-json', 'link', 'show']));
      return ports.every((port) => port.state === 'forwarding');
    });
  }
}

// The kernel may take a second to notice that a link is up, and drops its frames until then.
async function untilUp(isUp) {
  for (let attempt = 0; attempt < 600; attempt++) {
    if (await isUp()) return;
    await sleep(50);
  }
  throw new Error('The links of the test hosts did not come up');
}

function dropRule(from, to) {
  const ports = (hosts) => `{ ${hosts.map((host) => host.bridgePort).join(', ')} }`;
  return `add rule bridge faults splits ether type ip iifname ${ports(from)} oifname ${ports(to)} drop`;
}
