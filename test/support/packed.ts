// The package as a user gets it: packed, and unpacked into a project of its own. It needs a build, and no registry.
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll } from 'vitest';
import { startNode } from './processes.ts';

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

  const start = (args: string[], env = {}, options = {}) => startNode([bin, ...args], env, options);
  return {
    project,
    bin,
    /** Starts `coterie` with these arguments, as `startNode` does. */
    start,
    /** Runs `coterie` to its end. `json` is its output, if that was asked for. */
    async run(args: string[], env = {}) {
      const { child, lines, errors, exited } = start(args, env);
      child.stdin.end();
      const code = await exited;
      const json = args.includes('--json') && lines.length > 0 ? JSON.parse(lines[0]) : undefined;
      return { code, json, stdout: lines.join('\n'), stderr: errors.join('\n') };
    },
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
