import { type Checker, groupBy, type History, type TermRecord } from './history.ts';

function successions({ terms }: History): TermRecord[][] {
  return [...groupBy(terms, ({ resource }) => resource).values()].map((group) => group.sort((a, b) => a.from - b.from));
}

/** No two members hold one resource at the same instant. */
export const X1: Checker = (history) => {
  for (const terms of successions(history)) {
    let latest: TermRecord | undefined;
    for (const term of terms) {
      if (latest && term.from < latest.until) {
        return `${term.member} took ${term.resource} at ${term.from}, while ${latest.member} held it until ${latest.until}`;
      }
      if (!latest || term.until > latest.until) latest = term;
    }
  }
  return undefined;
};

/** Each new holder gets a larger token than any before it. */
export const X2: Checker = (history) => {
  for (const terms of successions(history)) {
    for (const line of groupBy(terms, ({ founding }) => (history.expect.goodClocks ? '' : founding)).values()) {
      const low = line.find(
        (term, index) => term.token <= (line[index - 1]?.token ?? 0) || !Number.isSafeInteger(term.token),
      );
      if (low) {
        return `${low.member} took ${low.resource} at ${low.from} with the token ${low.token}, which is not the highest`;
      }
    }
  }
  return undefined;
};
