import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { API, ModifierFlags, SymbolFlags, TypeFlags } from 'typescript/sync';
import { expect, onTestFinished, test } from 'vitest';

const root = fileURLToPath(new URL('..', import.meta.url));

/** The exports of these files, and their members, for which an editor would show no comment: each as `file: name`. */
function undocumented(folder, entryPoints) {
  const api = new API({ cwd: folder });
  onTestFinished(() => api.close());
  const [{ program, checker }] = api.createSnapshot({ openProjects: [join(folder, 'tsconfig.json')] }).getProjects();

  const fileOf = (symbol) => relative(folder, symbol.declarations[0].path);
  const isOursAndPublic = (symbol) =>
    symbol.declarations.length > 0 &&
    !fileOf(symbol).includes('node_modules') &&
    !symbol.name.includes('#') &&
    !(symbol.declarations[0].resolve().modifierFlags & ModifierFlags.Private) &&
    !symbol.getJsDocTags(checker).some((tag) => tag.name === 'internal');
  const membersOf = (symbol) => {
    const types = [];
    if (symbol.flags & SymbolFlags.Type) types.push(checker.getDeclaredTypeOfSymbol(symbol));
    if (symbol.flags & SymbolFlags.Class) types.push(checker.getTypeOfSymbol(symbol));
    return types
      .filter((type) => !(type.flags & TypeFlags.Union))
      .flatMap((type) => checker.getPropertiesOfType(type))
      .filter(isOursAndPublic);
  };

  const missing = new Map();
  const check = (symbol, name) => {
    if (!symbol.getDocumentationComment(checker).trim()) missing.set(symbol, `${fileOf(symbol)}: ${name}`);
  };
  for (const entryPoint of entryPoints) {
    const module = checker.getSymbolAtLocation(program.getSourceFile(join(folder, entryPoint)));
    for (const exported of checker.getExportsOfModule(module)) {
      const symbol = exported.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported;
      check(symbol, exported.name);
      for (const member of membersOf(symbol)) check(member, `${exported.name}.${member.name}`);
    }
  }
  return [...missing.values()].sort();
}

test('everything that the package exports has a doc comment, and so has each public member', () => {
  const { exports } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  const entryPoints = Object.values(exports).flatMap((entry) => entry.default?.replace(/dist\/(.*)js$/, '$1ts') ?? []);
  expect(entryPoints).toContain('./src/index.ts');
  expect(undocumented(root, entryPoints)).toEqual([]);
});

test('the check finds what lacks a comment, through re-exports and base types', () => {
  const folder = mkdtempSync(join(tmpdir(), 'coterie-comments-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, 'tsconfig.json'), '{ "compilerOptions": { "lib": ["es5"], "types": [] } }');
  writeFileSync(join(folder, 'index.ts'), "export { Door, type DoorOptions, knock } from './door';");
  writeFileSync(
    join(folder, 'door.ts'),
    `class Base { inherited = 1; }
    /** A door. */
    export class Door extends Base {
      static make() {}
      /** Opens it. */
      open() {}
      // No doc comment.
      close() {}
      private hidden = 1;
      #secret = 1;
      /** @internal */
      wire() {}
    }
    /** Its options. */
    export type DoorOptions = { width: number };
    export function knock() {}
    export function notFromTheEntryPoint() {}`,
  );
  expect(undocumented(folder, ['index.ts'])).toEqual(
    ['Door.close', 'Door.inherited', 'Door.make', 'DoorOptions.width', 'knock'].map((name) => `door.ts: ${name}`),
  );
});
