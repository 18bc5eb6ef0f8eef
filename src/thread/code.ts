// `npm run build` replaces this module with one that holds worker.ts and all that it imports, as text. So the package
// loads no file at run time, and a bundler needs no setting. Without that step, the thread runs what `tsc` last wrote.

const worker = import.meta.url.endsWith('.ts') ? '../../dist/src/thread/worker.js' : './worker.js';

/** The script that the cluster thread evaluates. */
export const THREAD_CODE: string = `import(${JSON.stringify(new URL(worker, import.meta.url))})`;
