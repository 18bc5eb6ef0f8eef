// What an operator may do to a singleton and is told of it, for the command and the console alike.
import type { SingletonReport } from '../operator/inventory.ts';
import type { SingletonChange } from '../operator/singletons.ts';
import type { Policy } from '../services/singleton/policy.ts';
import { type Actions, wholeNumber } from './words.ts';

const set = (policy: Policy): SingletonChange => ({ action: 'set', policy });

/** Each action's usage, and what makes its change from the text that the operator typed. Bad text throws. */
export const SINGLETON_ACTIONS: Actions<SingletonChange> = {
  'prefer MEMBER...': (...prefer) => set({ prefer }),
  random: () => set({ random: true }),
  'position N': (text) => set({ position: wholeNumber(text, 'position') }),
  'quorum N': (text) => ({ action: 'quorum', quorum: wholeNumber(text, 'quorum', 1) }),
  default: () => ({ action: 'default' }),
  resign: () => ({ action: 'resign' }),
};

/** A preferred member that is no provider may be one that has yet to start, or a mistyped name. */
export function warningAfter(change: SingletonChange | undefined, { policy, providers }: SingletonReport) {
  const absent = policy.prefer?.filter((member) => !providers.includes(member)) ?? [];
  if (change?.action !== 'set' || absent.length === 0) return undefined;
  return `Preferred, but no provider now: ${absent.join(', ')}. The providers are: ${providers.join(', ') || 'none'}`;
}
