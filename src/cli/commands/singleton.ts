import { type Command, Option } from 'commander';
import { policyOf } from '../../client/policy.ts';
import type { SingletonReport } from '../../operator/inventory.ts';
import type { ResultOf } from '../../operator/requests.ts';
import type { SingletonChange } from '../../operator/singletons.ts';
import type { Policy } from '../../services/singleton/policy.ts';
import { KINDS } from '../../services/singleton/records.ts';
import { type Actions, readAction } from '../actions.ts';
import { askCluster } from '../asking.ts';
import { askingCommand, type Flags, wholeNumber } from '../flags.ts';
import { listed, show, table, warn } from '../output.ts';

const set = (policy: Policy): SingletonChange => ({ action: 'set', policy });

const ACTIONS: Actions<SingletonChange> = {
  'prefer MEMBER...': (...lists) =>
    set({ prefer: lists.flatMap((list) => list.split(',')).filter((name) => name.trim()) }),
  random: () => set({ random: true }),
  'position N': (text) => set({ position: wholeNumber(text, 'position') }),
  'quorum N': (text) => ({ action: 'quorum', quorum: wholeNumber(text, 'quorum', 1) }),
  default: () => ({ action: 'default' }),
  resign: () => ({ action: 'resign' }),
};

export function addSingleton(program: Command): void {
  askingCommand(program, 'singleton [name] [action...]', {
    summary: 'Show where a singleton runs, or move it',
    details: `Without a name, it lists them all. Actions: ${Object.keys(ACTIONS).join(' | ')}`,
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
        return show(flags, all, ({ singletons }) => (singletons[0] ? singletonTable(singletons) : ['No singletons']));
      }
      const input = { name: name.trim(), kind: flags.kind, change: readAction(ACTIONS, words) };
      const singleton = await askCluster<SingletonReport>(flags, 'singleton', input);
      const absent = singleton.policy.prefer?.filter((member) => !singleton.providers.includes(member)) ?? [];
      if (input.change?.action === 'set' && absent.length > 0) {
        warn(`Preferred, but no provider now: ${listed(absent)}`);
      }
      show(flags, singleton, describe);
    });
}

export function singletonTable(singletons: readonly SingletonReport[]): string[] {
  const lines = table([
    ['SINGLETON', 'KIND', 'RUNS ON', 'PROVIDERS', 'POLICY'],
    ...singletons.map((one) => [one.name, one.kind, one.primaryProvider, listed(one.providers), policyOf(one)]),
  ]);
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
