import type { Member } from '../view.ts';

const SENIORS = 3;

/**
 * Whom `self` keeps an eye on: the first few members watch everyone, and everyone watches them. Each member that
 * fails widens the circle, so that losing half of a large cluster takes a few rounds and not one for each.
 */
export function watchlist(members: readonly Member[], selfId: string, suspects: ReadonlySet<string>): Member[] {
  const live = members.filter((member) => !suspects.has(member.id));
  const seniors = live.slice(0, SENIORS * Math.max(1, suspects.size));
  const mayLead = live.slice(0, SENIORS).some((member) => member.id === selfId);
  return (mayLead ? live : seniors).filter((member) => member.id !== selfId);
}
