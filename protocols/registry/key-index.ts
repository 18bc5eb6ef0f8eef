/** A page that grows past this many keys is split, so that an insertion moves only a few. */
const PAGE_KEYS = 512;

/** By bisection: how many of the first `count` indices pass a test that, once failed, fails for all later ones. */
function countWhile(count: number, passes: (index: number) => boolean | undefined): number {
  let [low, high] = [0, count];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (passes(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Keys in their order, so that listing a prefix neither sorts nor walks the rest. */
export class KeyIndex {
  /** None is empty. */
  private readonly pages: string[][] = [];

  /** In their order. */
  startingWith(prefix: string): string[] {
    const runs: string[][] = [];
    for (let [number, at] = this.find(prefix); number < this.pages.length; number++, at = 0) {
      const rest = (this.pages[number] as string[]).slice(at);
      const whole = rest.at(-1)?.startsWith(prefix);
      runs.push(
        whole
          ? rest
          : rest.slice(
              0,
              countWhile(rest.length, (index) => rest[index]?.startsWith(prefix)),
            ),
      );
      if (!whole) break;
    }
    return ([] as string[]).concat(...runs);
  }

  /** Adds the key, or removes it. */
  set(key: string, present: boolean): void {
    const { pages } = this;
    const [number, at] = this.find(key);
    const page = pages[number] ?? [];
    if (present === (page[at] === key)) return;
    if (present) page.splice(at, 0, key);
    else page.splice(at, 1);
    if (page.length === 0) pages.splice(number, 1);
    else if (page.length <= PAGE_KEYS) pages[number] = page;
    else pages.splice(number, 1, page.slice(0, PAGE_KEYS / 2), page.slice(PAGE_KEYS / 2));
  }

  /** Where the key is, or would go. */
  private find(key: string): [page: number, at: number] {
    const { pages } = this;
    const number = countWhile(pages.length - 1, (index) => (pages[index]?.at(-1) as string) < key);
    const page = pages[number] ?? [];
    return [number, countWhile(page.length, (index) => (page[index] as string) < key)];
  }
}
