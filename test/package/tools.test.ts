// The packed package under bundlers, test runners and other runtimes, none of which gets a setting for Coterie's sake.
// It needs `npm ci --prefix test/package/tools`.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { packed } from '../support/packed.ts';
import { ownCluster, startNode, temporaryFolder } from '../support/processes.ts';

const { project, run } = packed();
const fixtures = join(import.meta.dirname, 'fixtures');
const tools = join(import.meta.dirname, 'tools/node_modules');
const vitest = join(import.meta.dirname, '../../node_modules/vitest');
const app = join(project, 'app.mjs');

beforeAll(() => cpSync(fixtures, project, { recursive: true }));

/** Each returns the command to run, and its folder. A bundle runs where there is no node_modules. */
const TOOLS = {
  node: () => [project, process.execPath, app],
  'esbuild as an ES module': () => esbuild('esm', 'app.mjs'),
  'esbuild as CommonJS': () => esbuild('cjs', 'app.cjs'),
  async webpack() {
    const path = temporaryFolder();
    const webpack = promisify(createRequire(import.meta.url)(join(tools, 'webpack')));
    // Its minifier is slow, and esbuild's covers that.
    const options = { mode: 'production', target: 'node', optimization: { minimize: false } };
    const stats = await webpack({ ...options, context: project, entry: app, output: { path } });
    expect(stats.toJson('errors-only').errors).toEqual([]);
    return [path, process.execPath, 'main.js'];
  },
  jest: () => [suite('jest-spec.cjs', 'app.test.js'), process.execPath, join(tools, 'jest/bin/jest.js')],
  vitest() {
    symlinkSync(vitest, join(project, 'node_modules/vitest'), 'junction');
    return [suite('vitest-spec.mjs', 'app.test.mjs'), process.execPath, join(vitest, 'vitest.mjs'), 'run'];
  },
  bun: () => [project, join(tools, '.bin/bun'), app],
  deno: () => [project, join(tools, '.bin/deno'), 'run', '--allow-all', app],
};

async function esbuild(format, name) {
  const outfile = join(temporaryFolder(), name);
  const { warnings } = await build({
    entryPoints: [app],
    outfile,
    bundle: true,
    minify: true,
    platform: 'node',
    format,
  });
  expect(warnings).toEqual([]);
  return [join(outfile, '..'), process.execPath, outfile];
}

/** A folder in the project with one test file, and no configuration. */
function suite(spec, name) {
  const folder = join(project, spec.split('.')[0].concat('-suite'));
  mkdirSync(folder);
  writeFileSync(join(folder, 'package.json'), '{}');
  for (const file of ['scenario.cjs', 'simulated.cjs']) cpSync(join(fixtures, file), join(folder, file));
  cpSync(join(fixtures, spec), join(folder, name));
  return folder;
}

test.each(Object.keys(TOOLS))('%s: a warning, coterie status, a failover and a cron job', async (tool) => {
  const [cwd, command, ...args] = await TOOLS[tool]();
  const cluster = ownCluster();
  const leader = startNode([join(project, 'leader.mjs')], cluster);
  await expect.poll(() => leader.lines).toEqual(['leads']);

  const EVENTS = join(temporaryFolder(), 'events');
  writeFileSync(EVENTS, '');
  const offline = { DENO_NO_UPDATE_CHECK: '1', DENO_DIR: temporaryFolder(), DO_NOT_TRACK: '1' };
  // A variable that Coterie does not know makes it warn.
  const env = { PATH: process.env.PATH, ...offline, ...cluster, EVENTS, COTERIE_MISSPELT: '1' };
  const child = spawn(command, args, { cwd, env });
  const exited = once(child, 'close');
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text));
  onTestFinished(({ task }) => {
    child.kill('SIGKILL');
    if (task.result.state === 'fail') console.error(output);
  });

  const events = () => readFileSync(EVENTS, 'utf8').split('\n').slice(0, -1);
  await expect.poll(() => events().length > 0 || child.exitCode !== null).toBe(true);
  const { json } = await run(['status', '--json', '--member', 'subject'], cluster);
  expect(json).toMatchObject({ primary: true, coordinator: 'first', answeredBy: { name: 'subject' } });
  leader.child.kill('SIGKILL');

  expect(await exited).toEqual([0, null]);
  expect(events()).toEqual([
    'joined, with one copy: true',
    'elected',
    'ran a job',
    'renewed while blocked: true',
    'closed',
  ]);
  expect(output).toMatch(/"level":40,.*COTERIE_MISSPELT/);
});
