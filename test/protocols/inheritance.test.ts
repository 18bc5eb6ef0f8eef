// The rule is small enough to try on every case with up to six members.
import { expect, test } from 'vitest';
import { inherits } from '../../protocols/primary/inheritance.ts';

const subsetsOf = (items: string[]): string[][] =>
  items.reduce((subsets, item) => subsets.flatMap((subset) => [subset, [...subset, item]]), [[]]);

const groups = [1, 2, 3, 4, 5, 6].map((size) => [...'fbdace'].slice(0, size));
const record = (ids: string[], configuration = {}) => ({ id: 1, members: ids.map((id) => ({ id })), configuration });

/** Pairs off one who is here against one who is missing, youngest first, and sees who is left. */
function naive(voters: string[], present: string[], discounted: string[]) {
  const here = voters.filter((id) => present.includes(id));
  const missing = voters.filter((id) => !present.includes(id) && !discounted.includes(id));
  while (here.length > 1 && missing.length > 1) {
    here.pop();
    missing.pop();
  }
  if (here.length === 0 || missing.length > 1) return false;
  return missing.length === 0 || here.length > 1 || voters.indexOf(here[0]) < voters.indexOf(missing[0]);
}

test.each(groups.map((members) => [members.length, members]))(
  'agrees with a naive twin on a view of %i',
  (_, members) => {
    const disagreements = [];
    for (const voters of [undefined, members.slice(1)]) {
      for (const present of subsetsOf([...members, 'newcomer'])) {
        for (const discounted of subsetsOf(members)) {
          const actual = inherits(record(members, { voters }), new Set(present), new Set(discounted));
          if (actual !== naive(voters ?? members, present, discounted))
            disagreements.push({ voters, present, discounted });
        }
      }
    }
    expect(disagreements).toEqual([]);
  },
);

test('two sides never both inherit, whichever of the dead each has heard of', () => {
  const doubles = [];
  for (const members of groups) {
    for (const left of subsetsOf(members)) {
      const others = members.filter((id) => !left.includes(id));
      for (const right of subsetsOf(others)) {
        const heard = subsetsOf(others.filter((id) => !right.includes(id)));
        const may = (side) => heard.some((dead) => inherits(record(members), new Set(side), new Set(dead)));
        if (may(left) && may(right)) doubles.push({ members, left, right });
      }
    }
  }
  expect(doubles).toEqual([]);
});

test('standby members count toward a majority, but a view needs a voter too', () => {
  const shed = record(['a', 'b'], { standby: [{ id: 'c' }] });
  const may = (present, discounted = '') => inherits(shed, new Set(present), new Set(discounted));
  expect([may('bc'), may('ac'), may('a'), may('a', 'b'), may('c', 'ab')]).toEqual([true, true, false, true, false]);
});

test('with disks it takes a majority of the disks: there are no ties, and nobody is discounted', () => {
  for (const names of groups) {
    const disks = names.map((name) => ({ name, disk: `${name}'s disk` }));
    for (const here of subsetsOf(disks.map(({ disk }) => disk))) {
      const actual = inherits(record(names, { disks }), new Set([...names, ...here]), new Set(names));
      expect(actual).toBe(here.length > names.length - here.length);
    }
  }
});
