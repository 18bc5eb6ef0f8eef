// @ts-check
import { promisify } from 'node:util';
// @ts-expect-error: it ships no types
import Discover from 'node-discover';
import { assertOnTestHost } from '../../test/support/hosts.js';
import { report, serve } from './serve.js';

assertOnTestHost();
const name = process.argv[2];
const discover = new Discover({ multicast: '239.8.8.8', advertisement: name, start: false });

// It has no views. The nodes that it knows tell the harness when the cluster is whole.
function reportNodes() {
  const nodes = [discover.me, ...Object.values(discover.nodes)].sort((a, b) => b.weight - a.weight);
  report('view', { members: nodes.map((node) => node.advertisement) });
}
for (const event of ['started', 'added', 'removed']) discover.on(event, reportNodes);
discover.on('promotion', () => report('elected'));

await serve({
  connect: () => promisify(discover.start).call(discover),
  ready() {},
});
