// A host for tests with real processes: host.js CHANNEL_OPTIONS DOMAIN_OPTIONS. For each line of input it reports.
import { createInterface } from 'node:readline';
import { Channel } from 'coterie';
import { DomainHost } from 'coterie/domain';

const channel = new Channel(JSON.parse(process.argv[2]));
const host = new DomainHost(channel, JSON.parse(process.argv[3]));
await channel.connect(process.env.COTERIE_CLUSTER);
await host.ready();

const report = () => {
  const { maxRSS } = process.resourceUsage();
  console.log(
    JSON.stringify({ ...host.status(), view: channel.view.id, token: host.term?.token, peakBytes: 1024 * maxRSS }),
  );
};
report();
createInterface(process.stdin)
  .on('line', report)
  .on('close', () => process.exit());
