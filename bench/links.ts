// What a bulk transfer makes of a link, in the simulator. Times are virtual, and leave out CPU time.
import { Command } from 'commander';
import type { Channel } from 'coterie';
import { Simulation } from 'coterie/testing';

const { only } = new Command('npm run bench:links --')
  .option('--only <text>', 'measure the rows whose first cells hold this', '')
  .parse()
  .opts<{ only: string }>();

const MESSAGE_BYTES = 10_000;

/** A link, its router's queue, the share of packets that it loses, and how much to send over it. */
type Link = [megabits: number, tripMs: number, queueKiB: number, loss: number, megabytes: number];
type Way = { multicast?: boolean; tcp?: boolean };

const LINKS: Link[] = [
  [10, 1, 2048, 0, 10],
  [10, 100, 2048, 0, 20],
  [10, 200, 64, 0, 30],
  [100, 50, 256, 0, 100],
  [1000, 1, 256, 0, 100],
  [1000, 1, 256, 0.01, 100],
  [1000, 1, 256, 0.05, 100],
  [1000, 200, 4096, 0, 2000],
];
const WAYS: Record<string, Way> = { multicast: { multicast: true }, UDP: { tcp: false }, TCP: { tcp: true } };

async function measure([megabits, tripMs, queueKiB, loss, megabytes]: Link, { multicast = false, tcp = false }: Way) {
  const sim = new Simulation({ seed: 1, delayMs: tripMs / 2, tcp });
  const options = { bind: 'eth0', secret: 'a secret for the benchmark', quorum: 2, maxDatagramBytes: 1472 };
  const members = [...'abc'].map((name) => sim.channel({ ...options, name }));
  for (const member of members) await member.connect('links');
  await sim.until(() => members.every(({ lease, view }) => lease && view.members.length === 3));
  const [sender, ...others] = members as [Channel, Channel, Channel];
  const leases = members.map(({ lease }) => lease);
  const readers = multicast ? others : others.slice(0, 1);
  sim.link(sender, { bitsPerSecond: megabits * 1e6, queueBytes: queueKiB * 1024 });
  sim.network.loss = loss;

  let [sentBytes, arrived] = [0, 0];
  sim.intercept((packet) => {
    if (packet.from === 'a' && (!packet.multicast || packet.to === 'b')) sentBytes += packet.bytes.length;
  });
  for (const reader of readers) reader.on('message', () => arrived++);
  const count = (megabytes * 1e6) / MESSAGE_BYTES;
  const [payload, startedAt] = [Buffer.alloc(MESSAGE_BYTES), sim.now];
  const send = async () => {
    for (let left = count; left > 0; left--) await sender.send(payload, multicast ? {} : { to: others[0].self });
  };
  await Promise.all([send(), sim.until(() => arrived === count * readers.length, { timeoutMs: 600_000 })]);
  const share = (megabytes * 8000) / (sim.now - startedAt) / megabits;
  const ended = leases.filter((lease) => !lease?.valid).length;
  await sim.close();
  return [`${Math.round(100 * share)}%`, (sentBytes / megabytes / 1e6).toFixed(2), ended];
}

const line = (cells: unknown[]) => console.log(`| ${cells.join(' | ')} |`);
const HEAD = ['Link', 'Way', 'Share of the link', 'Bytes sent for each of payload', 'Leases ended'];
for (const cells of [HEAD, HEAD.map(() => '---')]) line(cells);
for (const link of LINKS) {
  const [megabits, tripMs, queueKiB, loss, megabytes] = link;
  const name = `${megabits} Mbit, ${tripMs} ms, ${queueKiB} KiB queue${loss ? `, ${100 * loss}% loss` : ''}; ${megabytes} MB`;
  for (const [way, how] of Object.entries(WAYS)) {
    // The simulator's TCP does not slow down under loss or for want of buffers, as a real one does.
    const unreal = how.tcp && (loss > 0 || megabits * tripMs > 20_000);
    if (`${name} ${way}`.includes(only) && !unreal) line([name, way, ...(await measure(link, how))]);
  }
}
