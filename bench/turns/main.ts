// How long Coterie holds the application's event loop at its stated limits, in real processes on Linux.
//
//   npm run build && npx tsx bench/turns/main.ts [CASE]...
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CASES } from './cases.ts';
import type { Turns } from './meter.ts';

const STEP_MS = 60_000;
const rows: Record<string, Turns> = {};

async function run(name: string): Promise<void> {
  const script = CASES[name]?.script;
  if (!script) throw new Error(`The cases are ${Object.keys(CASES).join(', ')}`);
  const home = mkdtempSync(join(tmpdir(), 'coterie-turns-'));
  const env = { ...process.env, COTERIE_HOME: home };
  const start = (member: string) => fork(join(import.meta.dirname, 'member.ts'), [member, name], { env });
  const [a, b] = [start('a'), start('b')];
  const exited = Promise.all([once(a, 'exit'), once(b, 'exit')]);
  const take = async (order: string) => {
    const [member, step = ''] = order.split('.');
    const child = member === 'a' ? a : b;
    if (step === 'kill') return void child.kill('SIGKILL');
    child.send(step);
    const [turns] = await once(child, 'message', { signal: AbortSignal.timeout(STEP_MS) });
    if (step !== 'connect') rows[`${name}, ${step}`] ??= turns;
  };
  try {
    await Promise.all([once(a, 'message'), once(b, 'message')]);
    for (const line of script) await Promise.all(line.split(' ').map(take));
  } finally {
    for (const child of [a, b]) if (child.connected) child.disconnect();
    await exited;
    rmSync(home, { recursive: true });
  }
}

const names = process.argv.slice(2);
for (const name of names.length > 0 ? names : Object.keys(CASES)) await run(name);
console.table(rows);
