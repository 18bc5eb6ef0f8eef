import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { publint } from 'publint';
import { expect, test } from 'vitest';
import { packed } from './support/packed.ts';
import { temporaryFolder } from './support/processes.ts';

const root = fileURLToPath(new URL('..', import.meta.url));
const { project, run } = packed();
const installed = join(project, 'node_modules', 'coterie');
const node = (...args: string[]) => execFileSync(process.execPath, args, { cwd: project, encoding: 'utf8' }).trim();

test("every entry point but Nest's loads by import and by require, without the optional peers", () => {
  const { exports } = JSON.parse(readFileSync(join(installed, 'package.json'), 'utf8'));
  const entries = Object.keys(exports)
    .filter((path) => !path.endsWith('.json') && path !== './nestjs')
    .map((path) => `coterie${path.slice(1)}`);
  const script = `
    for (const entry of ${JSON.stringify(entries)}) {
      const required = require(entry);
      import(entry).then((imported) => console.log(Object.keys(required).length > 0 && imported === required));
    }`;
  expect(node('-e', script).split('\n')).toEqual(entries.map(() => 'true'));
});

test('the command loads all its parts from the package', async () => {
  expect(await run(['--help'])).toMatchObject({ code: 0, stdout: expect.stringContaining('force-primary') });
});

test('a missing optional package is named, with what needs it', () => {
  const script = `try { require('coterie/metrics').registerMetrics() } catch (error) { console.log(error.code, error.message) }`;
  expect(node('-e', script)).toContain('MISSING_DEPENDENCY coterie/metrics needs the package "prom-client"');
});

test.each(['coterie', 'coterie/domain', 'coterie/postgres', 'coterie/rabbitmq', 'coterie/testing'])(
  'the types of %s need no setting in a project',
  (entry) => {
    writeFileSync(join(project, 'main.ts'), `export * from '${entry}';\n`);
    const flags = '--noEmit --strict --module nodenext --target es2022 main.ts'.split(' ');
    // Half of the work would be to check TypeScript's own libraries, and to repeat itself on several threads.
    const thrifty = ['--skipDefaultLibCheck', '--singleThreaded'];
    const { stdout, status } = spawnSync(join(root, 'node_modules/.bin/tsc'), [...thrifty, ...flags], {
      cwd: project,
      encoding: 'utf8',
    });
    expect({ stdout, status }).toEqual({ stdout: '', status: 0 });
  },
);

test('importing the core loads only eventemitter3 and croner, and none of the other entry points', () => {
  const hooks = `
    import { appendFileSync } from 'node:fs';
    export function load(url, context, next) {
      appendFileSync('loaded.txt', url + '\\n');
      return next(url, context);
    }`;
  writeFileSync(join(project, 'hooks.js'), hooks);
  const script = `
    require('node:module').register('./hooks.js', require('node:url').pathToFileURL('./'));
    import('coterie').then(() => console.log(Object.keys(require.cache).join('\\n')));`;
  const paths = `${node('-e', script)}\n${readFileSync(join(project, 'loaded.txt'), 'utf8')}`;
  const packages = new Set([...paths.matchAll(/node_modules\/([^/]+)/g)].map(([, name]) => name));
  expect([...packages].sort()).toEqual(['coterie', 'croner', 'eventemitter3']);
  expect(paths).toMatch(/bundles\/src\.js/);
  expect(paths).not.toMatch(/\/(cli|console|domain|postgres|rabbitmq|testing|metrics)(\/|\.js)/);
});

test('bundling changes neither the names of classes nor a byte order mark', () => {
  const script = `
    import * as coterie from 'coterie';
    const classes = Object.entries(coterie).filter(([name, { name: own }]) => name !== own);
    let layers;
    const channel = new coterie.Channel({ stack: (given) => (layers = given) });
    await channel.connect('test');
    const text = '\\uFEFF'.padEnd(100, 'é');
    await channel.registry.put('text', text);
    console.log(classes.length, layers.at(-1).name, channel.view.constructor.name, (await channel.registry.get('text')) === text);
    await channel.close();`;
  expect(node('--input-type=module', '-e', script)).toBe('0 Registry View true');
});

test('a channel that never connects keeps no process alive', () => {
  const script = `new (require('coterie').Channel)(); console.log(process.getActiveResourcesInfo().filter((kind) => /Port|Worker|Timeout/.test(kind)))`;
  expect(node('-e', script)).toBe('[]');
});

test('the package holds only what users need, and publint finds no fault in it', async () => {
  const files = readdirSync(installed, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = files.map(({ parentPath, name }) => join(parentPath, name).slice(installed.length + 1));
  const needed =
    /^(dist\/(cjs\/)?(src|protocols)\/.*\.(c?js|d\.c?ts)|dist\/cjs\/package\.json|src\/console\/page\/.*|package\.json|README\.md|CHANGELOG\.md|LICENSE)$/;
  // The manual ships with the files that it links to.
  const pages = paths.filter((path) => /^docs\/.*\.md$/.test(path));
  const linked = pages.flatMap((page) =>
    [...readFileSync(join(installed, page), 'utf8').matchAll(/\]\(\.\.\/([^)#]+)/g)].map(([, target]) => target),
  );
  const isManual = (path) => ['docs/', 'examples/', ...linked].some((start) => path.startsWith(start));
  expect(pages).toContain('docs/getting-started.md');
  expect(paths.filter((path) => !needed.test(path) && !isManual(path))).toEqual([]);
  expect((await publint({ pkgDir: installed, pack: false, level: 'suggestion' })).messages).toEqual([]);
});

test.each([
  ["import 'node:dgram';", 'noRestrictedImports'],
  ["import '../src/common/errors.ts';", 'noRestrictedImports'],
  ["import 'pino';", 'noRestrictedImports'],
  ['export const now = Date.now();', 'noRestrictedGlobals'],
  ['setTimeout(() => {}, 1);', 'noRestrictedGlobals'],
])('the linter keeps %s out of protocols/', (code, rule) => {
  const folder = temporaryFolder();
  mkdirSync(join(folder, 'protocols'));
  cpSync(join(root, 'biome.json'), join(folder, 'biome.json'));
  writeFileSync(join(folder, 'protocols', 'impure.ts'), `${code}\n`);
  const biome = join(root, 'node_modules/.bin/biome');
  const { stderr, status } = spawnSync(biome, ['lint', '--vcs-enabled=false', 'protocols'], {
    cwd: folder,
    encoding: 'utf8',
  });
  expect(stderr).toContain(rule);
  expect(status).toBe(1);
});
