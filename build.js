// What follows `tsc` in a build: it embeds the cluster thread's code, writes a CommonJS copy for Jest, and joins the
// modules behind the package's entry points and its command into a few files.
// Usage: node build.js [DIST]
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { build } from 'esbuild';

const root = import.meta.dirname;
const dist = resolve(process.argv[2] ?? join(root, 'dist'));

const manifest = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
const bundles = join(dist, 'src/bundles');

/**
 * Bundles take msgpackr without its addon, which costs 25 ms and 7 MiB to load, and must lie beside msgpackr's own
 * files. Long strings are then read with a TextDecoder, which by default would drop a key's byte order mark.
 */
const plainMsgpackr = {
  name: 'msgpackr',
  setup(build) {
    build.onResolve({ filter: /^msgpackr$/ }, () => ({ path: join(root, 'node_modules/msgpackr/index.js') }));
    build.onLoad({ filter: /msgpackr[\\/]unpack\.js$/ }, ({ path }) => ({
      contents: readFileSync(path, 'utf8').replace('TextDecoder()', "TextDecoder('utf-8', { ignoreBOM: true })"),
    }));
  },
};

/** esbuild renames classes whose names clash, which users would see. Its `keepNames` would slow every closure too. */
const classNames = {
  name: 'class names',
  setup(build) {
    build.onLoad({ filter: /\.js$/ }, ({ path }) => {
      const code = readFileSync(path, 'utf8');
      const restore = [...code.matchAll(/^(?:export )?class (\w+)/gm)].map(
        ([, name]) => `if (${name}.name !== '${name}') Object.defineProperty(${name}, 'name', { value: '${name}' });`,
      );
      return { contents: [code, ...restore].join('\n') };
    });
  },
};

/** The .cjs files that load packages on demand stay files of their own, as an ES module has no `require`. */
const loaders = {
  name: 'loaders',
  setup(build) {
    build.onResolve({ filter: /\.cjs$/ }, ({ path, resolveDir }) => {
      cpSync(join(resolveDir, path), join(build.initialOptions.outdir, basename(path)));
      return { path: `./${basename(path)}`, external: true };
    });
  },
};

/**
 * esbuild makes a file for each set of entries that share code. Those that never run without the core are made to share
 * all of it, which leaves a third of the files to load.
 */
const wholeCore = {
  name: 'whole core',
  setup(build) {
    build.onResolve({ filter: /\.js$/ }, ({ kind, path, resolveDir }) => {
      const needsCore =
        kind === 'entry-point' ? /(domain|nestjs|testing).index\.js$/.test(path) : kind === 'dynamic-import';
      if (needsCore)
        return { path: relative(dist, resolve(resolveDir, path)).replaceAll('\\', '/'), namespace: 'core' };
    });
    build.onLoad({ filter: /./, namespace: 'core' }, ({ path }) => ({
      contents: `import './src/index.js'; export * from './${path}';`,
      resolveDir: dist,
    }));
  },
};

const bundling = { absWorkingDir: root, bundle: true, platform: 'node' };

rmSync(bundles, { recursive: true, force: true });
await embedThread();
await writeCommonJs();
await bundleCommand();
await bundleEntryPoints();

/** The thread cannot reach packages in a user's bundle, so its code holds all that it needs but Node's own modules. */
async function embedThread() {
  const { outputFiles, metafile } = await build({
    ...bundling,
    entryPoints: [join(dist, 'src/thread/worker.js')],
    nodePaths: [join(root, 'node_modules')],
    format: 'iife',
    plugins: [plainMsgpackr],
    // The thread logs through the application.
    external: ['pg-native', 'pg-cloudflare', 'pino'],
    banner: { js: '{\nconst require = (name) => process.getBuiltinModule(name);' },
    footer: { js: '}\n//# sourceURL=coterie-thread.js' },
    // Names stay, for stack traces.
    minifySyntax: true,
    minifyWhitespace: true,
    lineLimit: 200,
    metafile: true,
    write: false,
  });
  const code = `export const THREAD_CODE = ${JSON.stringify(outputFiles[0].text)};\n`;
  writeFileSync(join(dist, 'src/thread/code.js'), licencesOf(Object.keys(metafile.inputs)) + code);
}

function bundleEntryPoints() {
  const entries = Object.values(manifest.exports)
    .flatMap((targets) => targets.default ?? [])
    .map((path) => ({ in: join(dist, relative('dist', path)), out: basename(dirname(path)) }));
  return bundle(entries, { outdir: bundles, splitting: true, plugins: [wholeCore] });
}

/** One file, whose parts still run on demand. To share code with the library would cut both into a hundred pieces. */
function bundleCommand() {
  const entries = [
    { in: join(dist, 'src/cli/program.js'), out: 'program' },
    // The wrapper looks for it beside its own file.
    { in: join(dist, 'src/cli/commands/run/guard.js'), out: 'guard' },
  ];
  return bundle(entries, { outdir: join(bundles, 'cli') });
}

/** Node takes over a millisecond for each module, and the core has hundreds. Each entry is left pointing to its bundle. */
async function bundle(entries, { plugins = [], ...options }) {
  await build({
    ...bundling,
    ...options,
    entryPoints: entries,
    format: 'esm',
    packages: 'external',
    plugins: [...plugins, plainMsgpackr, loaders, classNames],
  });
  for (const entry of entries) {
    const target = relative(dirname(entry.in), options.outdir).replaceAll('\\', '/');
    writeFileSync(entry.in, `export * from './${target}/${entry.out}.js';\n`);
  }
}

/** A comment with the licence of each package among these files. It covers the bundles too, which hold no others. */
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
