// What follows `tsc` in a build: it embeds the cluster thread's code, and writes a CommonJS copy for Jest.
// Usage: node build.js [DIST]
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { build } from 'esbuild';

const root = import.meta.dirname;
const dist = resolve(process.argv[2] ?? join(root, 'dist'));

/** Without its addon, msgpackr reads long strings with a TextDecoder, which would drop a key's byte order mark. */
const PRELUDE = `const require = (name) => process.getBuiltinModule(name);
class TextDecoder extends globalThis.TextDecoder {
  constructor(label) { super(label, { ignoreBOM: true }); }
}`;

await embedThread();
await writeCommonJs();

/** The thread cannot reach packages in a user's bundle, so its code holds all that it needs but Node's own modules. */
async function embedThread() {
  const { outputFiles, metafile } = await build({
    entryPoints: [join(dist, 'src/thread/worker.js')],
    absWorkingDir: root,
    nodePaths: [join(root, 'node_modules')],
    bundle: true,
    platform: 'node',
    format: 'iife',
    // msgpackr's entry for Node looks for an addon beside its own file. The thread logs through the application.
    alias: { msgpackr: './node_modules/msgpackr/index.js' },
    external: ['pg-native', 'pg-cloudflare', 'pino'],
    banner: { js: `{\n${PRELUDE}` },
    footer: { js: '}\n//# sourceURL=coterie-thread.js' },
    minifySyntax: true,
    metafile: true,
    write: false,
  });
  const code = `export const THREAD_CODE = ${JSON.stringify(outputFiles[0].text)};\n`;
  writeFileSync(join(dist, 'src/thread/code.js'), licencesOf(Object.keys(metafile.inputs)) + code);
}

/** A comment with the licence of each package among these files. */
function licencesOf(paths) {
  const folders = new Set(paths.flatMap((path) => path.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []));
  const notices = [...folders].sort().map((folder) => {
    const read = (file) => readFileSync(resolve(root, folder, file), 'utf8');
    const { name, version, license } = JSON.parse(read('package.json'));
    const file = readdirSync(resolve(root, folder)).find((file) => /^licen[cs]e/i.test(file));
    return `${name} ${version} (${license})\n${file ? read(file) : ''}`;
  });
  return `/* This code includes:\n\n${notices.join('\n').replaceAll('*/', '* /')}*/\n`;
}

/** Node, Bun, Deno and bundlers get the ES modules for `require` too, so that a program never holds two copies. */
async function writeCommonJs() {
  const outdir = join(dist, 'cjs');
  rmSync(outdir, { recursive: true, force: true });
  const files = readdirSync(dist, { recursive: true }).filter((path) => !/^src[\\/](cli|console)[\\/]/.test(path));
  await build({
    entryPoints: files.filter((path) => path.endsWith('.js')).map((path) => join(dist, path)),
    outbase: dist,
    outdir,
    platform: 'node',
    format: 'cjs',
    supported: { 'dynamic-import': false },
  });
  for (const path of files.filter((path) => /\.(d\.c?ts|cjs)$/.test(path))) {
    // The copy is a package scope of its own, where the `imports` of package.json do not apply.
    writeFileSync(join(outdir, path), readFileSync(join(dist, path), 'utf8').replaceAll("require('#", "require('"));
  }
  writeFileSync(join(outdir, 'package.json'), '{ "type": "commonjs" }\n');
}
