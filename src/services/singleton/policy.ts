import type { Member } from '../../channel/view.ts';
import { readName } from '../../common/names.ts';
import { invalid } from '../../common/options.ts';

/** Which provider runs a singleton. `prefer` is tried first; then one of `position`, `random` and `choose` decides. */
export interface Policy {
  /** Names of members, best first. A better-placed provider takes over when it arrives. */
  prefer?: readonly string[] | undefined;
  /** 0 is the oldest provider and the default, -1 the youngest. It wraps round. */
  position?: number | undefined;
  /** Drawn again when the providers change. */
  random?: boolean | undefined;
  /** With fewer providers than this, the service runs nowhere. */
  quorum?: number | undefined;
}

/** Gets the providers, oldest first, whenever they change. It returns one of them, or undefined for none. */
export type Choose = (providers: readonly Member[]) => Member | undefined;

/** Code is never sent to other members, so only a provider's own options can have a function. */
export type PolicyOption = Choose | (Policy & { choose?: Choose | undefined });

/** A policy as every member sees it. */
export interface SharedPolicy extends Policy {
  /** The oldest provider's own function chooses. */
  custom?: true;
}

const MAX_PREFERRED = 256;

export function readPolicy(option: PolicyOption): { policy: SharedPolicy; choose: Choose | undefined } {
  const given = typeof option === 'function' ? { choose: option } : option;
  if (typeof given !== 'object' || given === null || Array.isArray(given)) {
    throw invalid('A policy is an object, such as { prefer: ["node1"], quorum: 2 }');
  }
  const { prefer, position, random, quorum, choose, ...rest } = given as Exclude<PolicyOption, Choose>;
  const [unknown] = Object.keys(rest);
  if (unknown) throw invalid(`A policy has no ${unknown}. It takes prefer, position, random, choose and quorum`);

  const policy: SharedPolicy = {};
  if (prefer !== undefined) {
    const names = Array.isArray(prefer) && prefer.length <= MAX_PREFERRED ? Array.from(prefer, readName) : [undefined];
    if (!names.every((name) => name !== undefined)) {
      throw invalid(`policy.prefer takes a list of up to ${MAX_PREFERRED} names of members`);
    }
    policy.prefer = names;
  }
  if (position !== undefined) {
    if (!Number.isSafeInteger(position)) throw invalid('policy.position takes a whole number');
    policy.position = position;
  }
  if (random !== undefined && typeof random !== 'boolean') throw invalid('policy.random takes true or false');
  if (random) policy.random = true;
  if (choose !== undefined && typeof choose !== 'function') throw invalid('policy.choose takes a function');
  if (choose) policy.custom = true;
  if ([position !== undefined, random, choose].filter(Boolean).length > 1) {
    throw invalid('A policy takes only one of position, random and choose');
  }
  if (quorum !== undefined) {
    if (!Number.isSafeInteger(quorum) || quorum < 1) throw invalid('policy.quorum takes a whole number, 1 or more');
    policy.quorum = quorum;
  }
  return { policy, choose };
}

/** `draw` is in [0, 1), and the same on every member. The result is 'ask' if a user's function has to say. */
export function pick<C extends { readonly member: Member }>(
  { prefer = [], position = 0, random, custom }: SharedPolicy,
  candidates: readonly C[],
  draw: number,
): C | 'ask' | undefined {
  if (candidates.length === 0) return undefined;
  for (const name of prefer) {
    const preferred = candidates.find(({ member }) => member.name === name);
    if (preferred) return preferred;
  }
  if (custom) return 'ask';
  return candidates.at(random ? Math.floor(draw * candidates.length) : position % candidates.length);
}
