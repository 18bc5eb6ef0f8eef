// The package as a user gets it: packed, and unpacked into a project of its own. It needs a build, and no registry.
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll } from 'vitest';
import { commandAt } from './command.ts';

const root = fileURLToPath(new URL('../..', import.meta.url));
const manifest = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));

/** Call it at the top of a test file. Optional peer dependencies are installed only if `peers` names them. */
export function packed({ peers = [] }: { peers?: string[] } = {}) {
  const project = mkdtempSync(join(tmpdir(), 'coterie-packed-'));
  const installed = join(project, 'node_modules', 'coterie');
  const bin = join(installed, manifest.bin.coterie);
  beforeAll(() => {
    mkdirSync(installed, { recursive: true });
    execFileSync('tar', ['-xzf', pack(join(project, 'source')), '-C', installed, '--strip-components=1']);
    for (const name of [...Object.keys(manifest.dependencies), '@types/node', ...peers]) {
      const link = join(project, 'node_modules', name);
      mkdirSync(dirname(link), { recursive: true });
      symlinkSync(join(root, 'node_modules', name), link, 'junction');
    }
    writeFileSync(join(project, 'package.json'), '{ "type": "module" }');
  });
  afterAll(() => rmSync(project, { recursive: true, force: true }));

  return {
    project,
    ...commandAt(bin),
    /** Copies a script into the project, where its `import 'coterie'` finds the package. Returns the copy's path. */
    script(source: URL) {
      const path = join(project, source.pathname.split('/').at(-1));
      cpSync(source, path);
      return path;
    },
  };
}

/** Packs a copy that has no scripts, as some versions of npm always run `prepare`, which would rebuild under other tests. */
function pack(folder: string) {
  mkdirSync(folder);
  writeFileSync(join(folder, 'package.json'), JSON.stringify({ ...manifest, scripts: {} }));
  for (const path of manifest.files.filter((path) => existsSync(join(root, path))))
    cpSync(join(root, path), join(folder, path), { recursive: true });
  // After `tsc` alone, the rest of the build is still to do.
  if (readFileSync(join(folder, 'dist/src/thread/code.js'), 'utf8').includes('import.meta.url.endsWith')) {
    execFileSync(process.execPath, [join(root, 'build.js'), join(folder, 'dist')]);
  }
  const flags = ['--offline', '--silent', '--no-update-notifier', '--cache', join(folder, '.cache')];
  return join(folder, execFileSync('npm', ['pack', ...flags], { cwd: folder, encoding: 'utf8' }).trim());
}
