// Three candidates on this host, with default settings: a 200 MB upload, then failovers. docs/domain.md has results.
import { fork } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { request } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { Channel } from 'coterie';
import { DomainHost } from 'coterie/domain';

const NAMES = ['a', 'b', 'c'];
const FAILOVERS = 7;
const LIMIT_MS = 300_000;
const nowMs = () => Number(process.hrtime.bigint()) / 1e6;

if (process.send) await serve(...process.argv.slice(2));
else await measure();

async function serve(name, folder) {
  const channel = new Channel({ name, voters: NAMES, dataDir: join(folder, name) });
  const host = new DomainHost(channel, { candidate: true, http: { port: 0 } });
  let electedAtMs;
  host.on('master', () => {
    electedAtMs = host.isMaster ? nowMs() : undefined;
  });
  await channel.connect('bench');
  await host.ready();
  const report = () => {
    const peakMb = process.resourceUsage().maxRSS / 1000;
    process.send({ ...host.status(), electedAtMs, peakMb, stability: `${channel.view.id} ${host.term?.token}` });
  };
  process.on('message', report).on('disconnect', () => process.exit());
  report();
}

async function measure() {
  const folder = mkdtempSync(join(tmpdir(), 'coterie-bench-'));
  const token = randomBytes(16).toString('hex');
  const children = new Map();
  process.on('exit', () => {
    for (const child of children.values()) child.kill('SIGKILL');
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  });
  setTimeout(() => process.exit(1), LIMIT_MS).unref();
  const start = (name) => {
    const env = { ...process.env, COTERIE_HOME: folder, COTERIE_DOMAIN_TOKEN: token };
    children.set(name, fork(new URL(import.meta.url), [name, folder], { env }));
    return once(children.get(name), 'message');
  };
  const until = async (holds) => {
    for (;;) {
      const ask = async (child) => child.send('report') && (await once(child, 'message'))[0];
      const reports = await Promise.all([...children.values()].map(ask));
      if (reports.some(({ isMaster }) => isMaster) && reports.every(holds)) return reports;
      await sleep(50);
    }
  };
  const synced = ({ hosts, masterUrl }) => masterUrl && hosts.filter((host) => host.synced).length === 3;

  await Promise.all(NAMES.map(start));
  const before = await until(synced);
  const startedAtMs = nowMs();
  const post = request(`${before[0].masterUrl}/content`, {
    method: 'POST',
    headers: { authorization: `Bearer ${token}` },
  });
  const [[response]] = await Promise.all([once(post, 'response'), pipeline(Array(200).fill(randomBytes(1e6)), post)]);
  if (response.statusCode !== 201) throw new Error(await text(response));
  console.log(`200 MB on a majority after ${((nowMs() - startedAtMs) / 1000).toFixed(1)} s`);
  const after = await until(({ content }) => content[0]?.holders.length === 3);
  const growths = after.map(({ peakMb }, index) => peakMb - before[index].peakMb);
  console.log(`Peak memory grew by ${Math.max(...growths).toFixed(0)} MB at most`);
  console.log(
    `View and term unchanged: ${after.every(({ stability }, index) => stability === before[index].stability)}`,
  );

  const timesMs = [];
  while (timesMs.length < FAILOVERS) {
    const { name } = (await until(synced)).find(({ isMaster }) => isMaster);
    const killedAtMs = nowMs();
    children.get(name).kill('SIGKILL');
    children.delete(name);
    timesMs.push(
      (await until(({ master }) => master && master !== name)).find(({ isMaster }) => isMaster).electedAtMs -
        killedAtMs,
    );
    await start(name);
  }
  console.log(
    `kill -9 until the next master listens, ms: ${timesMs
      .sort((a, b) => a - b)
      .map(Math.round)
      .join(' ')}`,
  );
  process.exit();
}
