import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { FIELDS } from '../src/channel/fields.ts';
import { ownCluster, startNode } from './support/processes.ts';

const root = fileURLToPath(new URL('..', import.meta.url));
const read = (path: string) => readFileSync(join(root, path), 'utf8');
const docs = readdirSync(join(root, 'docs')).filter((name) => name.endsWith('.md'));
const pages = ['README.md', 'examples/README.md', ...docs.map((name) => `docs/${name}`)];

/** Inside the package, so that `coterie` resolves to its build. */
function scratchFolder() {
  mkdirSync(join(root, '.cache'), { recursive: true });
  const folder = mkdtempSync(join(root, '.cache', 'docs-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

test('the code in the README and the docs compiles', () => {
  const folder = scratchFolder();
  const blocks = pages.flatMap((page) =>
    [...read(page).matchAll(/^```[jt]s\n(.*?)^```/gms)].map(([, code], index) => [
      `${page.replace(/\W/g, '-')}-${index}.ts`,
      code,
    ]),
  );
  expect(blocks.length).toBeGreaterThan(20);
  for (const [name, code] of blocks) writeFileSync(join(folder, name), `${code}export {};\n`);
  writeFileSync(join(folder, 'given.d.ts'), "declare const channel: import('coterie').Channel;\n");
  const compilerOptions = {
    strict: true,
    experimentalDecorators: true,
    noEmit: true,
    module: 'nodenext',
    target: 'es2023',
    lib: ['esnext'],
    types: ['node'],
  };
  writeFileSync(
    join(folder, 'tsconfig.json'),
    JSON.stringify({ compilerOptions: { ...compilerOptions, skipLibCheck: true } }),
  );

  const { stdout, status } = spawnSync(join(root, 'node_modules/.bin/tsc'), ['-p', folder], { encoding: 'utf8' });
  expect({ stdout, status }).toEqual({ stdout: '', status: 0 });
});

test('the first program runs as it is printed', async () => {
  const [, code] = /^```js\n(.*?)^```/ms.exec(read('docs/getting-started.md'));
  const path = join(scratchFolder(), 'ticker.mjs');
  writeFileSync(path, code);
  const ticker = startNode([path], ownCluster());
  await expect.poll(() => ticker.lines[0] ?? ticker.errors.join('\n')).toMatch(/ticks with token \d+$/);
  ticker.child.kill('SIGINT');
  expect(await ticker.exited).toBe(0);
});

test('every link within the project leads somewhere, also in the installed package', () => {
  const shipped = [...JSON.parse(read('package.json')).files, 'README.md', 'LICENSE'];
  const isShipped = (path) => shipped.some((entry) => path === entry || path.startsWith(`${entry}/`));
  const anchorsOf = (page) =>
    [...read(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = [...pages, 'CHANGELOG.md'].flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)].flatMap(([link, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page;
      const works =
        existsSync(join(root, target)) && isShipped(target) && (!anchor || anchorsOf(target).includes(anchor));
      return works ? [] : [`${page}: ${link}`];
    }),
  );
  expect(broken).toEqual([]);
});

test('the error codes in the docs are those in the code', () => {
  const listed = (path, pattern) => [...read(path).matchAll(pattern)].map(([, code]) => code).sort();
  expect(listed('docs/errors.md', /^\| `([A-Z_]+)`/gm)).toEqual(listed('src/common/errors.ts', /\| '([A-Z_]+)'/g));
});

test('every option and its variable is documented', () => {
  const names = Object.entries(FIELDS).flatMap(([option, field]) => [option, field.variable ?? option]);
  expect(names.filter((name) => !read('docs/options.md').includes(`\`${name}\``))).toEqual([]);
});
