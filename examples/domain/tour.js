// Three candidates and a host, as real processes: a change, a failover and a full restart.
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

const LIMIT_MS = 100_000;
const folder = mkdtempSync(join(tmpdir(), 'coterie-domain-'));
const token = randomUUID();
const env = { ...process.env, COTERIE_HOME: folder, COTERIE_DOMAIN_TOKEN: token, PORT: '0' };
const hosts = new Map();
const output = new EventEmitter();

process.on('exit', () => {
  for (const { child } of hosts.values()) child.kill('SIGKILL');
  rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
});
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));
const deadline = AbortSignal.timeout(LIMIT_MS);

function start(...names) {
  for (const name of names) {
    const script = fileURLToPath(new URL('host.js', import.meta.url));
    const child = spawn(process.execPath, [script, name, folder], { env, stdio: ['ignore', 'pipe', 'ignore'] });
    const lines = [];
    hosts.set(name, { child, lines });
    createInterface(child.stdout).on('line', (line) => {
      console.log(`  ${name}: ${line}`);
      lines.push(line);
      output.emit('line');
    });
  }
}

async function kill(...names) {
  const children = names.map((name) => hosts.get(name).child);
  for (const name of names) hosts.delete(name);
  await Promise.all(children.map((child) => child.kill('SIGKILL') && once(child, 'exit')));
}

/** Waits until every host has said it, and gives the match. */
async function allSay(pattern) {
  for (;;) {
    const matches = [...hosts.values()].map(({ lines }) =>
      lines.findLast((line) => pattern.test(line))?.match(pattern),
    );
    if (matches.every(Boolean)) return matches[0];
    await once(output, 'line', { signal: deadline });
  }
}

async function send(method, url, body, headers) {
  const response = await fetch(url, { method, body, headers: { authorization: `Bearer ${token}`, ...headers } });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

console.log('The candidates a, b and c start, and the ordinary host web.');
start('a', 'b', 'c', 'web');
const [, first, firstUrl] = await allSay(/the master is (\w), at (.*)/);

console.log('\nA page is uploaded, and a change refers to it.');
const { hash } = await send('POST', `${firstUrl}/content`, 'Hello');
const page = { $content: hash };
await send('PUT', `${firstUrl}/config`, JSON.stringify({ threads: 8, page }), { 'if-match': '0' });
await allSay(/revision 1/);

console.log(`\nkill -9 ${first}, the master. The next one takes a change.`);
await kill(first);
const [, , nextUrl] = await allSay(new RegExp(`the master is ([^${first}]), at (.*)`));
await send('PUT', `${nextUrl}/config`, JSON.stringify({ threads: 16, page }), { 'if-match': '1' });
await allSay(/revision 2/);

console.log(`\nkill -9 all the rest. All four start again, ${first} with an old configuration on its disk.`);
await kill(...hosts.keys());
start('a', 'b', 'c', 'web');
await allSay(/revision 2/);
await allSay(/the master is/);

console.log('\nEvery host has revision 2 and its page.');
await kill(...hosts.keys());
