// Three candidates on this host, with default settings: a 200 MB upload, then failovers.
import { type ChildProcess, fork } from 'node:child_process';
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
import { DomainHost, type DomainStatus } from 'coterie/domain';

const NAMES = ['a', 'b', 'c'];
const FAILOVERS = 7;
const LIMIT_MS = 300_000;
const nowMs = () => Number(process.hrtime.bigint()) / 1e6;

type Report = DomainStatus & { electedAtMs: number; peakMb: number; stability: string };

if (process.send) await serve(...(process.argv.slice(2) as [string, string]));
else await measure();

async function serve(name: string, folder: string) {
  const channel = new Channel({ name, voters: NAMES, dataDir: join(folder, name) });
  const host = new DomainHost(channel, { candidate: true, http: { port: 0 } });
  let electedAtMs: number | undefined;
  host.on('master', () => {
    electedAtMs = host.isMaster ? nowMs() : undefined;
  });
  await channel.connect('bench');
  await host.ready();
  const report = () => {
    const peakMb = process.resourceUsage().maxRSS / 1000;
    process.send?.({ ...host.status(), electedAtMs, peakMb, stability: `${channel.view.id} ${host.term?.token}` });
  };
  process.on('message', report).on('disconnect', () => process.exit());
  report();
}

async function measure() {
  const folder = mkdtempSync(join(tmpdir(), 'coterie-bench-'));
  const token = randomBytes(16).toString('hex');
  const children = new Map<string, ChildProcess>();
  process.on('exit', () => {
    for (const child of children.values()) child.kill('SIGKILL');
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  });
  setTimeout(() => process.exit(1), LIMIT_MS).unref();
  const start = (name: string) => {
    const env = { ...process.env, COTERIE_HOME: folder, COTERIE_DOMAIN_TOKEN: token };
    const child = fork(new URL(import.meta.url), [name, folder], { env });
    children.set(name, child);
    return once(child, 'message');
  };
  const until = async (holds: (report: Report) => unknown) => {
    for (;;) {
      const ask = async (child: ChildProcess): Promise<Report> =>
        child.send('report') && (await once(child, 'message'))[0];
      const reports = await Promise.all([...children.values()].map(ask));
      if (reports.some(({ isMaster }) => isMaster) && reports.every(holds)) return reports;
      await sleep(50);
    }
  };
  const synced = ({ hosts, masterUrl }: Report) => masterUrl && hosts.filter((host) => host.synced).length === 3;
  const masterIn = (reports: Report[]) => reports.find(({ isMaster }) => isMaster) as Report;

  await Promise.all(NAMES.map(start));
  const before = await until(synced);
  const startedAtMs = nowMs();
  const post = request(`${masterIn(before).masterUrl}/content`, {
    method: 'POST',
    headers: { authorization: `Bearer ${token}` },
  });
  const [[response]] = await Promise.all([once(post, 'response'), pipeline(Array(200).fill(randomBytes(1e6)), post)]);
  if (response.statusCode !== 201) throw new Error(await text(response));
  console.log(`200 MB on a majority after ${((nowMs() - startedAtMs) / 1000).toFixed(1)} s`);
  const after = await until(({ content }) => content[0]?.holders.length === 3);
  const growths = after.map(({ peakMb }, index) => peakMb - (before[index]?.peakMb ?? 0));
  console.log(`Peak memory grew by ${Math.max(...growths).toFixed(0)} MB at most`);
  console.log(
    `View and term unchanged: ${after.every(({ stability }, index) => stability === before[index]?.stability)}`,
  );

  const timesMs: number[] = [];
  while (timesMs.length < FAILOVERS) {
    const { name } = masterIn(await until(synced));
    const killedAtMs = nowMs();
    children.get(name)?.kill('SIGKILL');
    children.delete(name);
    timesMs.push(masterIn(await until(({ master }) => master && master !== name)).electedAtMs - killedAtMs);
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
