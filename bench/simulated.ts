// How the protocol grows with the number of members, in the simulator. Times are virtual, and leave out CPU time.
import { Command } from 'commander';
import type { Channel } from 'coterie';
import { Simulation } from 'coterie/testing';

const sizes: number[] = new Command('npm run bench:simulated --')
  .argument('[members...]', 'the sizes of cluster to measure', ['10', '100', '1000'])
  .parse()
  .processedArgs[0].map(Number);

const IDLE_MS = 4000;

type Counter = 'packetsSent' | 'viewChanges';

async function measure(size: number) {
  const sim = new Simulation({ seed: 1 });
  const options = { bind: 'eth0', secret: 'a secret for the benchmark', quorum: Math.ceil(size / 4) };
  let members = Array.from({ length: size }, (_, index) => sim.channel({ ...options, name: `m${index}` }));
  const total = (counter: Counter) => members.reduce((sum, member) => sum + member.status().counters[counter], 0);
  const most = (counter: Counter) => Math.max(...members.map((member) => member.status().counters[counter]));
  const formed = () => members.every(({ view }) => view.members.length === members.length);
  const waitFor = async (condition: () => boolean) => {
    for (const deadline = sim.now + 60_000; !condition(); await sim.advance(1)) {
      if (sim.now > deadline) throw new Error(`${size} members did not settle`);
    }
  };

  /** Crashes these members, and counts until the rest have settled. */
  async function crash(victims: Channel[]) {
    members = members.filter((member) => !victims.includes(member));
    const viewChanges = () => members[0]?.status().counters.viewChanges ?? 0;
    const [packets, views] = [total('packetsSent'), viewChanges()];
    for (const victim of victims) sim.crash(victim);
    await waitFor(formed);
    await sim.advance(20);
    return { packets: total('packetsSent') - packets, views: viewChanges() - views };
  }

  for (const member of members) void member.connect('growth');
  await waitFor(formed);
  const row: Record<string, number | string> = {
    Members: size,
    'Cold start, ms': Math.round(sim.now),
    'Views to form': most('viewChanges'),
  };

  await waitFor(() => members.every(({ lease }) => lease));
  await sim.advance(1000);
  const ordinary = members.find(({ self, view }) => self === view.members.at(-1)) as Channel;
  const traffic = () => ordinary.status().counters.packetsSent + ordinary.status().counters.packetsReceived;
  const before = traffic();
  await sim.advance(IDLE_MS);
  row['Idle packets a second, in and out, of an ordinary member'] = ((traffic() - before) * 1000) / IDLE_MS;

  const { packets } = await crash(members.filter(({ self, view }) => self === view.coordinator));
  row['Packets for a failover'] = packets;
  row['The same, for each member'] = (packets / size).toFixed(1);
  await sim.advance(1000);
  const inViewOrder = ordinary.view.members.flatMap(({ id }) => members.filter(({ self }) => self.id === id));
  const everyTenth = inViewOrder.filter((_, index) => index % 10 === 0).slice(0, 10);
  row['Views for ten crashes at once'] = everyTenth.length === 10 ? (await crash(everyTenth)).views : '';
  await sim.close();
  return row;
}

const line = (cells: unknown[]) => console.log(`| ${cells.join(' | ')} |`);
for (const size of sizes) {
  const row = await measure(size);
  if (size === sizes[0]) for (const cells of [Object.keys(row), Object.keys(row).fill('---')]) line(cells);
  line(Object.values(row));
}
