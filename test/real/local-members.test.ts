import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { newId } from '../../src/common/ids.ts';
import { listen, shortAlias } from '../../src/common/unix-socket.ts';
import { LocalMembers } from '../../src/node/local-members.ts';
import { temporaryFolder } from '../support/processes.ts';

const MACOS_PATH_BYTES = 103;
const ADDRESS = '127.255.255.254:65535';
const onLinux = process.platform === 'linux';

/** Resolves to the list, and the path that the kernel knows its socket by. */
async function enrolled() {
  const [locals, id] = [await LocalMembers.open(temporaryFolder(), 'orders'), newId()];
  onTestFinished(() => locals.close());
  await locals.enrol({ id, address: ADDRESS });
  const paths = readFileSync('/proc/self/net/unix', 'utf8').split(/\s/);
  return { locals, path: paths.find((path) => path.includes(id)) };
}

test.runIf(onLinux)('the path of a socket is short enough for macOS', async () => {
  const platform = vi.spyOn(process, 'platform', 'get').mockReturnValue('darwin');
  onTestFinished(() => platform.mockRestore());
  const { path } = await enrolled();
  expect(path).toMatch(/^\/tmp\/coterie-/);
  expect(path.length).toBeLessThanOrEqual(MACOS_PATH_BYTES);
});

test('on Windows a member is listed, under a name that is legal there, for as long as it holds its port', async () => {
  const platform = vi.spyOn(process, 'platform', 'get').mockReturnValue('win32');
  onTestFinished(() => platform.mockRestore());
  const [home, socket] = [temporaryFolder(), createSocket('udp4').bind(0, '127.0.0.1')];
  await once(socket, 'listening');
  const address = `127.0.0.1:${socket.address().port}`;
  const [member, other] = [await LocalMembers.open(home, 'orders'), await LocalMembers.open(home, 'orders')];
  await member.enrol({ id: newId(), address });
  expect(readdirSync(join(home, 'members'))).toEqual([expect.stringMatching(/^[^<>:"|?*]+$/)]);
  expect(await other.callRoll()).toEqual([address]);

  // Its pid lives on, as one that has been used again would.
  socket.close();
  expect(await other.callRoll()).toEqual([]);
  expect(readdirSync(join(home, 'members'))).toEqual([]);
});

test.runIf(onLinux)('a socket outside the folder counts only if the process that it names holds it', async () => {
  const { locals, path } = await enrolled();
  const [prefix] = path.split('/').at(-1).split(',');
  const elsewhere = await shortAlias(temporaryFolder());
  onTestFinished(elsewhere.release);
  onTestFinished(await listen(join(elsewhere.path, `${prefix},liar,${process.ppid},127.0.0.1:1,mark`)));
  onTestFinished(await listen(join(elsewhere.path, `${prefix},honest,${process.pid},127.0.0.1:2,mark`)));
  expect(await locals.callRoll()).toEqual([ADDRESS, '127.0.0.1:2']);
});
