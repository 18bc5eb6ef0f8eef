// The recipes of docs/frameworks.md, run as they are printed.
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { transformSync } from 'esbuild';
import { expect, onTestFinished, test } from 'vitest';
import { ownCluster, startNode } from '../support/processes.ts';

const root = fileURLToPath(new URL('../..', import.meta.url));
const page = readFileSync(join(root, 'docs/frameworks.md'), 'utf8');
const recipe = (title: string) => /^```ts\n(.*?)^```/ms.exec(page.slice(page.indexOf(`\n## ${title}`)))[1];

/** Compiles the files to where `coterie` resolves to its build. Returns a function that starts a process with the first. */
function program(files: Record<string, string>) {
  mkdirSync(join(root, '.cache'), { recursive: true });
  const folder = mkdtempSync(join(root, '.cache', 'recipe-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [name, code] of Object.entries(files))
    writeFileSync(join(folder, name), transformSync(code, { loader: 'ts', target: 'node20' }).code);
  const env = { ...ownCluster(), COTERIE_FAILURE_TIMEOUT_MS: '120000' };
  return (more = {}) => startNode([join(folder, Object.keys(files)[0])], { ...env, ...more });
}

test('with the coordinator for node-cron, each tick runs in one process', async () => {
  const start = program({ 'main.js': `${recipe('node-cron')}console.error('up');` });
  const both = [start(), start()];
  const ticks = () => both.flatMap(({ lines }) => lines).filter((line) => /^\d{4}-/.test(line));
  for (const { errors } of both) await expect.poll(() => errors).toContain('up');
  const before = ticks().length;
  await expect.poll(() => ticks().length).toBeGreaterThan(before + 2);
  expect(ticks()).toEqual([...new Set(ticks())]);
});

test('a module for Next.js that is evaluated again runs the new code, on the same member', async () => {
  const main = `
    const first = await import('./first.js');
    await new Promise((resolve) => process.stdin.once('data', resolve));
    const { channel } = await import('./second.js');
    console.log(channel === first.channel ? 'reloaded' : 'another channel');`;
  const code = recipe('Next.js');
  const start = program({
    'main.js': main,
    'first.js': code,
    'second.js': code.replace('first version', 'second version'),
  });
  const { lines, child } = start();
  await expect.poll(() => lines).toContain('first version');
  child.stdin.write('\n');
  await expect.poll(() => lines.filter((line) => line === 'second version').length).toBeGreaterThan(1);
  expect(new Set(lines.slice(lines.indexOf('reloaded')))).toEqual(new Set(['reloaded', 'second version']));
});

test('under `next build` that module joins nothing, and lets the process end', async () => {
  const start = program({ 'main.js': `${recipe('Next.js')}console.log(channel.state);` });
  const { exited, lines } = start({ NEXT_PHASE: 'phase-production-build' });
  expect([await exited, lines]).toEqual([0, ['new']]);
});
