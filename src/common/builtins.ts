/**
 * Loads a CommonJS package. In a bundle that is an ES module, esbuild leaves such a package's calls for Node's own
 * modules to a global `require`, and there is none. So one is lent for as long as `load` runs.
 */
export function withBuiltins<Module>(load: () => Module): Module {
  if ('require' in globalThis) return load();
  Reflect.set(globalThis, 'require', (name: string) => process.getBuiltinModule(name));
  try {
    return load();
  } finally {
    Reflect.deleteProperty(globalThis, 'require');
  }
}
