import type { SharedPolicy } from '../services/singleton/policy.ts';

export function policyOf({ policy, overridden }: { policy: SharedPolicy; overridden: boolean }): string {
  const { prefer = [], position = 0, random, custom, quorum = 1 } = policy;
  const rule = custom ? 'by function' : random ? 'random' : position === 0 ? 'oldest' : `position ${position}`;
  const choice = prefer.length > 0 ? `prefer ${prefer.join(', ')}; else ${rule}` : rule;
  return `${choice}${quorum > 1 ? `; quorum ${quorum}` : ''}${overridden ? ' (set)' : ''}`;
}
