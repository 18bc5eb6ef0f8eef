// A module hook that lets Node load TypeScript. tsx would name every closure at run time, which slows the simulator.
import { readFileSync } from 'node:fs';
import { transformSync } from 'esbuild';

const THREAD_SOURCE = new URL('../../src/thread/code.ts', import.meta.url).href;
const THREAD_BUILD = new URL('../../dist/src/thread/code.js', import.meta.url).href;

const asModule = (source) => ({ format: 'module', source, shortCircuit: true });

export function load(url, context, next) {
  // The source's thread runs the last build anyway. This way it gets that in one piece, as in a user's process.
  if (url === THREAD_SOURCE) return asModule(`export * from ${JSON.stringify(THREAD_BUILD)};`);
  const file = new URL(url);
  if (!file.pathname.endsWith('.ts')) return next(url, context);
  const { code } = transformSync(readFileSync(file, 'utf8'), {
    loader: 'ts',
    target: `node${process.versions.node}`,
    sourcefile: file.pathname,
    sourcemap: 'inline',
    sourcesContent: false,
    tsconfigRaw: { compilerOptions: { verbatimModuleSyntax: true } },
  });
  return asModule(code);
}
