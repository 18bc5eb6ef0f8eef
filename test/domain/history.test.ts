import { expect, test } from 'vitest';
import { differences } from '../../src/domain/config/diff.ts';
import { coded } from '../support/errors.ts';
import { upTo } from '../support/stage.ts';
import { configFile, Fleet } from './support.ts';

const numbersIn = (host) => host.history().map(({ revision }) => revision);

test('a rollback is a new revision, and the history outlives its master and a full restart', async () => {
  const fleet = new Fleet();
  await fleet.up('abch');
  await fleet.set({ n: 1 });
  await fleet.set({ n: 2 });
  const first = fleet.masters;
  fleet.crash(first);
  const master = await fleet.master();
  await expect(master.rollback(1, { revision: 1 })).rejects.toEqual(coded('CONFLICT'));
  await expect(master.rollback(7)).rejects.toEqual(coded('INVALID_ARGUMENT', 'no revision 7', 'has 2, 1, 0'));
  await expect(fleet.hosts.h.rollback(1)).rejects.toEqual(coded('NOT_MASTER'));
  expect([await master.rollback(1), master.config]).toEqual([3, { n: 1 }]);

  const second = fleet.masters;
  fleet.crash('abch');
  const h = await fleet.up('habc');
  expect(h.history()).toMatchObject([
    { revision: 3, master: second, cause: 'rollback', restores: 1, atMs: expect.any(Number) },
    { revision: 2, master: first, cause: 'update', restores: null },
    { revision: 1 },
    { revision: 0, master: null, cause: null, atMs: null },
  ]);
  expect([0, 2].map((revision) => h.configAt(revision))).toEqual([{}, { n: 2 }]);
});

test('it keeps 20 earlier revisions, also after a push, and 4 MB of them', async () => {
  const fleet = new Fleet();
  fleet.voters = ['m'];
  await fleet.up('m', { fixed: true });
  for (const n of upTo(25)) await fleet.set({ n });
  expect(numbersIn(fleet.hosts.m)).toEqual(upTo(21).map((index) => 25 - index));
  await fleet.stop('m');
  const master = await fleet.up('m', { fixed: true, electFirst: configFile({}) });
  await fleet.sim.until(() => numbersIn(master).at(-1) === 6);
  for (const n of upTo(6)) await fleet.set({ text: `${n}`.repeat(990_000) });
  expect(numbersIn(master)).toEqual([32, 31, 30, 29, 28]);
});

test('a revision whose content was removed says so, and is restored once that is back', async () => {
  const fleet = new Fleet();
  await fleet.up('abc', { keepUnusedMs: 1000 });
  const app = await fleet.upload('app');
  await fleet.set({ app });
  await fleet.set({});
  const master = await fleet.master();
  await fleet.sim.until(() => master.history()[1].missingContent.includes(app.$content));
  await expect(master.rollback(1)).rejects.toEqual(coded('NO_CONTENT', 'Upload it first'));
  await fleet.upload('app');
  expect(await master.rollback(1)).toBe(3);
});

test('a difference names each value that was changed, added or removed', () => {
  const from = JSON.parse('{"same": {"a": 1, "b": 2}, "list": [1, 2], "gone": null, "kind": [], "__proto__": 1}');
  const to = { same: { b: 2, a: 1 }, list: [1, '2', 3], kind: {}, constructor: false };
  expect(differences(from, to)).toEqual([
    { path: ['list', 1], from: 2, to: '2' },
    { path: ['list', 2], to: 3 },
    { path: ['gone'], from: null },
    { path: ['kind'], from: [], to: {} },
    { path: ['__proto__'], from: 1 },
    { path: ['constructor'], to: false },
  ]);
});
