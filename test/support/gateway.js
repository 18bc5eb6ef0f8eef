// Lets test hosts reach a server that listens on the loopback of the test's own namespace. A Unix socket joins the two.
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { assertOnTestHost, INTERFACE } from './hosts.js';

/** No test host has this address by itself. */
export const GATEWAY_ADDRESS = '10.77.0.254';
const SELF = fileURLToPath(import.meta.url);

const forwardTo = (target) =>
  createServer({ noDelay: true }, (near) => {
    const far = connect({ ...target, noDelay: true });
    near.pipe(far).pipe(near);
    near.on('error', () => far.destroy());
    far.on('error', () => near.destroy());
  });

/** Has `host` answer for this port of 127.0.0.1, at `GATEWAY_ADDRESS`. Returns a function to call once the host is closed. */
export async function openGateway(host, port) {
  const folder = mkdtempSync(join(tmpdir(), 'coterie-gateway-'));
  const path = join(folder, 'socket');
  const inner = forwardTo({ host: '127.0.0.1', port }).listen(path);
  await host.ip([`address add ${GATEWAY_ADDRESS}/24 dev ${INTERFACE}`]);
  await once(host.spawn(process.execPath, [SELF, path, `${port}`]).stdout, 'data');
  return () => {
    inner.close();
    rmSync(folder, { recursive: true, force: true });
  };
}

if (process.argv[1] === SELF) {
  assertOnTestHost();
  const [path, port] = process.argv.slice(2);
  forwardTo({ path }).listen(Number(port), GATEWAY_ADDRESS, () => console.log('listening'));
}
