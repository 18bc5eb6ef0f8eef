// A member of any build, which stands for election. It prints a line with the host's monotonic time, every few
// milliseconds while it leads, and closes when its input ends.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';

const [build, options] = process.argv.slice(2);
const { Channel, LeaderElection } = await import(pathToFileURL(join(build, 'dist/src/index.js')));
const channel = new Channel(JSON.parse(options));
const election = new LeaderElection(channel);
let term;
election.on('elected', ({ token }) => {
  term = token;
});
setInterval(() => {
  // Read first, so that a pause between the two cannot stretch the term.
  const at = Number(process.hrtime.bigint()) / 1e6;
  if (election.isLeader) console.log(JSON.stringify({ term, at }));
}, 20);
process.stdin.resume().on('end', () => channel.close().then(() => process.exit()));
await channel.connect('mixed');
