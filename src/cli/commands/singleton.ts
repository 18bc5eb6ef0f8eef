import { type Command, Option } from 'commander';
import { policyOf } from '../../client/policy.ts';
import { SINGLETON_ACTIONS, warningAfter } from '../../client/singleton.ts';
import { readAction } from '../../client/words.ts';
import type { SingletonReport } from '../../operator/inventory.ts';
import type { ResultOf } from '../../operator/requests.ts';
import { KINDS } from '../../services/singleton/records.ts';
import { askCluster } from '../asking.ts';
import { askingCommand, type Flags } from '../flags.ts';
import { listed, show, table, warn } from '../output.ts';

/** Adds `coterie singleton`. */
export function addSingleton(program: Command): void {
  askingCommand(program, 'singleton [name] [action...]', {
    summary: 'Show where a singleton runs, or move it',
    details: `Without a name, it lists them all. Actions: ${Object.keys(SINGLETON_ACTIONS).join(' | ')}`,
    examples: [
      'coterie singleton mailer --cluster orders',
      'coterie singleton mailer prefer node3 node2 --cluster orders',
      'coterie singleton mailer resign --cluster orders',
    ],
  })
    .addOption(new Option('--kind <kind>', 'where several kinds have the name').choices(KINDS))
    .action(async (name: string | undefined, words: string[], flags: Flags & { kind?: string }) => {
      if (name === undefined) {
        const all = await askCluster<ResultOf<'singletons'>>(flags, 'singletons');
        return show(flags, all, ({ singletons }) => (singletons[0] ? describeAll(singletons) : ['No singletons']));
      }
      const input = { name: name.trim(), kind: flags.kind, change: readAction(SINGLETON_ACTIONS, words) };
      const singleton = await askCluster<SingletonReport>(flags, 'singleton', input);
      const warning = warningAfter(input.change, singleton);
      if (warning) warn(warning);
      show(flags, singleton, describe);
    });
}

/** One row for each singleton, election or cron job. */
export function singletonTable(singletons: readonly SingletonReport[]): string[] {
  return table([
    ['SINGLETON', 'KIND', 'RUNS ON', 'PROVIDERS', 'POLICY'],
    ...singletons.map((one) => [one.name, one.kind, one.primaryProvider, listed(one.providers), policyOf(one)]),
  ]);
}

function describeAll(singletons: readonly SingletonReport[]): string[] {
  const lines = singletonTable(singletons);
  const stopped = singletons.filter(({ state }) => state !== 'running' && state !== 'unknown');
  return [...lines, ...stopped.map(({ kind, name, why }) => `The ${kind} ${name} runs nowhere: ${why}`)];
}

function describe(singleton: SingletonReport): string[] {
  const { name, kind, primaryProvider, why, token, providers, state, failures } = singleton;
  return table([
    ['Name', `${name} (${kind})`],
    ['Primary provider', primaryProvider ?? `none: ${why}`],
    ['Token', token],
    ['Providers', listed(providers)],
    ['Policy', policyOf(singleton)],
    ...(state === 'failing' ? [] : failures.map(({ member, error }) => [`Failed on ${member}`, error])),
  ]);
}
