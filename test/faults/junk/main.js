import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { Command } from 'commander';
import { Network, whyNoHosts } from '../../support/hosts.js';
import { positive } from '../flags.js';

const command = new Command('npm run test:junk --')
  .description('Throws random and mutated packets and connections at three members, which must not be affected.')
  .option('--packets <count>', 'how many packets', positive, 10_000)
  .option('--seed <seed>', 'chooses the junk', positive, 1)
  .parse();
const obstacle = whyNoHosts();
if (obstacle) command.error(obstacle);

const network = await Network.create(1);
const [host] = network.hosts;
const script = fileURLToPath(new URL('barrage.js', import.meta.url));
const settings = JSON.stringify({ ...command.opts(), host: host.address });
const [code] = await once(host.spawn(process.execPath, [script, settings], { stdio: 'inherit' }), 'exit');
await network.close();
process.exitCode = code ?? 1;
