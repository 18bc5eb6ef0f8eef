// What every `Arbiter` and every `Storage` must do. `place` gives a new, empty one, as a way to open it for a cluster.
import { promisify } from 'node:util';
import { expect, test } from 'vitest';

const ODD_NAME = `o'brien\\"; -- 倉庫/../$1`;
const WRITERS = 4;

/** The same calls, with promises. */
export const promised = (target, ...methods: string[]) =>
  Object.fromEntries(methods.map((method) => [method, promisify(target[method]).bind(target)]));

export const claimOf = (founding: string | undefined, stamp = 2 ** 52 + 1) => ({
  ...(founding && { founding }),
  stamp,
  waitMs: founding ? 12_500 : 0,
  addresses: founding ? ['10.0.0.1:7800', '[fd00::1]:7800'] : [],
});

export const headOf = (seq: number, founding = 'f', snapshot = seq === 1) => ({
  seq,
  founding,
  version: 2 ** 52 + seq,
  ceiling: Number.MAX_SAFE_INTEGER,
  backlogBytes: seq * 4096,
  snapshot,
});

const times = (count: number, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));

export function arbiterSuite(place) {
  async function setUp() {
    const open = await place();
    return async (cluster = 'shop') => {
      const { arbiter } = await open(cluster);
      return { id: arbiter.id, ...promised(arbiter, 'read', 'swap') };
    };
  }

  test('the arbiter writes only at the revision that it has, and uses none twice', async () => {
    const open = await setUp();
    const [a, b] = [await open(), await open()];
    expect(a.id).toBe(b.id);
    expect(await a.read()).toBeUndefined();
    const revisions = [undefined];
    for (const claim of [claimOf('f'), claimOf('f'), claimOf(undefined), claimOf(ODD_NAME), claimOf('f')]) {
      const revision = await a.swap(revisions.at(-1), claim);
      expect(revisions).not.toContain(revision);
      for (const stale of revisions) expect(await b.swap(stale, claimOf('late'))).toBeUndefined();
      expect(await b.read()).toMatchObject({ revision });
      expect((await b.read()).claim).toEqual(claim);
      revisions.push(revision);
    }
  });

  test('each cluster has its own register, whatever its name', async () => {
    const open = await setUp();
    for (const name of ['shop', 'Shop', 'shop-', ODD_NAME, 'x'.repeat(200)]) {
      const arbiter = await open(name);
      expect(await arbiter.read()).toBeUndefined();
      expect(await arbiter.swap(undefined, claimOf(name))).toBeDefined();
    }
  });

  test('of writers that race for one revision, exactly one wins', async () => {
    const open = await setUp();
    const writers = await times(WRITERS, () => open());
    expect(new Set(writers.map(({ id }) => id)).size).toBe(1);
    for (let round = 0, revision: string | undefined; round < 10; round++) {
      const results = await times(WRITERS, (index) => writers[index].swap(revision, claimOf(`w${index}`)));
      expect(results.filter(Boolean)).toHaveLength(1);
      const winner = results.findIndex(Boolean);
      revision = results[winner];
      expect(await writers[0].read()).toMatchObject({ revision, claim: { founding: `w${winner}` } });
    }
  });

  test('writers that count through it lose no step', async () => {
    const open = await setUp();
    await times(WRITERS, async () => {
      const arbiter = await open();
      for (let done = 0, tries = 0; done < 5 && tries < 100; tries++) {
        const held = await arbiter.read();
        if (await arbiter.swap(held?.revision, claimOf('f', (held?.claim.stamp ?? 0) + 1))) done++;
      }
    });
    expect((await (await open()).read()).claim.stamp).toBe(WRITERS * 5);
  });
}

export function storageSuite(place) {
  const parts = (...texts: string[]) => texts.map((text) => Buffer.from(text)).values();
  async function setUp() {
    const open = await place();
    return async (cluster = 'shop') => {
      const storage = promised((await open(cluster)).storage, 'head', 'append', 'load');
      return { ...storage, texts: async () => (await storage.load()).map((part) => Buffer.from(part).toString()) };
    };
  }

  test('the storage gives back the last snapshot and what follows it', async () => {
    const open = await setUp();
    const [a, b, other] = [await open(), await open(), await open(ODD_NAME)];
    expect([await a.head(), await a.load()]).toEqual([undefined, []]);
    expect(await other.append(undefined, headOf(1), parts('other'))).toBe(true);
    expect(await a.append(undefined, headOf(1), parts())).toBe(true);
    expect(await a.append(headOf(1), headOf(2), parts('one', '', ODD_NAME))).toBe(true);
    expect(await b.append(headOf(2), headOf(3, 'g'), parts())).toBe(true);
    expect([await a.head(), await b.texts()]).toEqual([headOf(3, 'g'), ['one', '', ODD_NAME]]);
    await b.append(headOf(3, 'g'), headOf(4, 'g', true), parts('all'));
    await b.append(headOf(4, 'g'), headOf(5, 'g'), parts('more'));
    expect([await a.texts(), await other.texts()]).toEqual([['all', 'more'], ['other']]);
  });

  test('a writer that is behind, or of another founding, changes nothing', async () => {
    const open = await setUp();
    const [current, stale] = [await open(), await open()];
    expect(await stale.append(headOf(1), headOf(2), parts('onto nothing'))).toBe(false);
    await current.append(undefined, headOf(1), parts('first'));
    await current.append(headOf(1), headOf(2, 'g'), parts());
    await current.append(headOf(2, 'g'), headOf(3, 'g', true), parts('kept'));
    // The places of the first two records are free again.
    for (const last of [undefined, headOf(1), headOf(2, 'g'), headOf(3, 'f'), headOf(4, 'g')]) {
      expect(await stale.append(last, headOf((last?.seq ?? 0) + 1, 'f', true), parts('late'))).toBe(false);
    }
    expect([await stale.head(), await stale.texts()]).toEqual([headOf(3, 'g', true), ['kept']]);
  });

  test('of writers that race for one place, one record is kept, and whole', async () => {
    const open = await setUp();
    const writers = await times(WRITERS, () => open());
    for (let seq = 1, last: object | undefined; seq <= 6; seq++) {
      const bytesOf = (index) => Buffer.alloc(seq === 3 ? 700_000 : 256, Uint8Array.of(index, 0, 255, 92, 39));
      const heads = writers.map((_, index) => headOf(seq, `w${index}`, true));
      const won = await times(WRITERS, (index) =>
        writers[index].append(last, heads[index], Array(3).fill(bytesOf(index))),
      );
      expect(won.filter(Boolean)).toHaveLength(1);
      const winner = won.indexOf(true);
      last = heads[winner];
      expect(await writers[0].head()).toEqual(last);
      expect((await writers[0].load()).map((part) => bytesOf(winner).equals(part))).toEqual([true, true, true]);
    }
  });
}
