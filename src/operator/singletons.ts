import { CoterieError, hasCode } from '../common/errors.ts';
import { HAND_OVER_MS } from '../services/seat/retire.ts';
import type { AnyChannel } from '../services/service.ts';
import { resignSingleton, setSingletonPolicy } from '../services/singleton/control.ts';
import type { Policy, SharedPolicy } from '../services/singleton/policy.ts';
import { KINDS } from '../services/singleton/records.ts';
import { describeSingleton, placementOf, type SingletonReport, singletonOf } from './inventory.ts';

export type SingletonChange =
  /** The quorum stays, unless the policy has one. Each of `prefer` may be several names with commas between. */
  { action: 'set'; policy: Policy } | { action: 'quorum'; quorum: number } | { action: 'default' | 'resign' };

export interface SingletonInput {
  name: string;
  /** Needed only where an election or a cron job has the same name. */
  kind?: string | undefined;
  change?: SingletonChange | undefined;
}

/** Makes the change, if there is one, and reports once the service has moved. */
export async function operateSingleton(channel: AnyChannel, input: SingletonInput, signal: AbortSignal) {
  const { change } = input;
  const { name, kind, policy, providers } = find(channel, input);
  const placement = () => placementOf(channel, kind, name);
  if (change?.action === 'resign') await resignSingleton(channel, name, { kind, signal });
  else if (change) {
    await setSingletonPolicy(channel, name, policyAfter(change, policy, providers), { kind, signal });
    const moved = () => {
      const { open, holder, chosen } = placement();
      return !open && holder?.id === chosen?.id;
    };
    await channel.until(moved, { signal, timeoutMs: HAND_OVER_MS }, 'the hand-over').catch((error) => {
      // The policy is set all the same.
      if (!hasCode(error, 'TIMEOUT')) throw error;
    });
  }
  return describeSingleton(channel, kind, name, placement());
}

/** A mistyped name must not leave a policy behind. */
function find(channel: AnyChannel, { name, kind }: SingletonInput): SingletonReport {
  const [found, other] = KINDS.flatMap((one) => ((kind ?? one) === one && singletonOf(channel, one, name)) || []);
  if (!found) throw new CoterieError('NOT_RUNNING', `No member provides a ${kind ?? 'singleton'} named ${name}`);
  if (!other) return found;
  throw new CoterieError(
    'INVALID_ARGUMENT',
    `${name} is both of the kinds ${found.kind} and ${other.kind}. Give --kind`,
  );
}

/** The quorum and the choice of a provider are set apart, so that neither undoes the other. */
function policyAfter(change: SingletonChange, { custom, ...now }: SharedPolicy, providers: string[]): Policy | null {
  switch (change.action) {
    case 'default':
      return null;
    case 'set': {
      // A provider's own name may have a comma.
      const namesIn = (word: string) => (providers.includes(word) ? word : word.split(',').filter((one) => one.trim()));
      return { quorum: now.quorum, ...change.policy, prefer: change.policy.prefer?.flatMap(namesIn) };
    }
    case 'quorum':
      if (!custom) return { ...now, quorum: change.quorum };
      throw new CoterieError(
        'INVALID_ARGUMENT',
        'A function in the code chooses the provider, and a quorum set here would replace it. Set another policy first',
      );
    default:
      throw new CoterieError('INVALID_ARGUMENT', `A singleton has no action ${change.action}`);
  }
}
