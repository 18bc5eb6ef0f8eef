// What follows `tsc` for the two commands: it joins each one's modules into one file, which runs faster.
import { join } from 'node:path';
import { build } from 'esbuild';

const root = join(import.meta.dirname, '../..');
const outdir = '.cache/simulation/test/simulation';

await build({
  absWorkingDir: root,
  entryPoints: [`${outdir}/main.js`, `${outdir}/ambush-main.js`],
  outdir,
  allowOverwrite: true,
  bundle: true,
  platform: 'node',
  format: 'esm',
  packages: 'external',
  // Without its addon, as in the package's own bundles.
  alias: { msgpackr: './node_modules/msgpackr/index.js' },
  // The global `Buffer` is a getter, and the .cjs files need a `require`.
  banner: {
    js: `import { Buffer } from 'node:buffer';
const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);`,
  },
});
