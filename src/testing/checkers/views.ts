import { type Checker, nameOf, viewsOf } from './history.ts';

/** A member's view ids only rise, and it is in every view that it installs. */
export const V1: Checker = ({ members }) => {
  for (const member of members) {
    let last = -1;
    for (const view of viewsOf(member)) {
      if (view.id <= last) return `${member.id} installed view ${view.id} after ${last}`;
      if (!view.members.includes(member.id)) return `${member.id} installed ${nameOf(view)}, which lacks it`;
      last = view.id;
    }
  }
  return undefined;
};

/** One view id with one coordinator means one member list. */
export const V2: Checker = ({ members }) => {
  const lists = new Map<string, string>();
  for (const view of members.flatMap(viewsOf)) {
    const list = view.members.join();
    if ((lists.get(nameOf(view)) ?? list) !== list) {
      return `${nameOf(view)} is both ${list} and ${lists.get(nameOf(view))}`;
    }
    lists.set(nameOf(view), list);
  }
  return undefined;
};

/** Members keep their order, and nobody comes in ahead of a primary view unless from another primary view. */
export const V3: Checker = ({ members }) => {
  const views = new Map(members.map((member) => [member.id, viewsOf(member)]));
  const ended = new Set(members.flatMap(({ id, final }) => (final ? [] : id)));
  for (const [id, own] of views) {
    for (const [index, view] of own.entries()) {
      const before = own[index - 1];
      if (!before) continue;
      const stayed = view.members.filter((member) => before.members.includes(member));
      if (stayed.join() !== before.members.filter((member) => stayed.includes(member)).join()) {
        return `${id} saw members change places from ${nameOf(before)} to ${nameOf(view)}`;
      }
      if (view.members.slice(0, stayed.length).join() === stayed.join()) continue;
      const leader = view.members[0] ?? '';
      const leaderViews = views.get(leader) ?? [];
      // A leader that ended before its application saw this view may have missed the one before too.
      if (ended.has(leader) && leaderViews.every((seen) => seen.id < view.id)) continue;
      const leaderBefore = leaderViews.findLast((earlier) => earlier.id < view.id);
      if (!leaderBefore || (before.primary && !leaderBefore.primary)) {
        return `${nameOf(view)} put newcomers ahead of ${nameOf(before)}`;
      }
    }
  }
  return undefined;
};

/** When faults stop, all members end in one view. */
export const V4: Checker = ({ members }) => {
  const running = members.filter((member) => member.final);
  const everyone = running
    .map(({ id }) => id)
    .sort()
    .join();
  const ends = running.map((member) => viewsOf(member).at(-1));
  const agreed = ends.every((view) => view && view.id === ends[0]?.id && view.members.toSorted().join() === everyone);
  return agreed
    ? undefined
    : `The members ended in ${ends.map((view) => view && `${nameOf(view)} (${view.members.length})`).join(', ')}`;
};

/** When faults stop, a view that meets its quorum setting is primary, and what should run does. */
export const V5: Checker = ({ members, terms, expect }) => {
  if (!expect.primary) return undefined;
  const idle = members.find(({ final }) => final && !final.primary);
  if (idle) return `${idle.id} did not end in a primary view`;
  const unheld = expect.held.find(
    (resource) => !terms.some((term) => term.resource === resource && term.until === Infinity),
  );
  return unheld && `Nobody held ${unheld} in the end`;
};
