// The commands about earlier revisions.

import { wholeNumber } from '../../../client/words.ts';
import { usageError } from '../../../common/errors.ts';
import { readConfigFile } from '../../../domain/config/config-file.ts';
import { type Difference, differences } from '../../../domain/config/diff.ts';
import type { RevisionSummary } from '../../../domain/config/history.ts';
import { show, table } from '../../output.ts';
import { type DomainFlags, management } from './reach.ts';

/** `coterie domain history`. */
export async function history(flags: DomainFlags): Promise<void> {
  show(flags, { revisions: await management(flags).history() }, ({ revisions }) =>
    table([['REVISION', 'TIME', 'MASTER', 'CAUSE', 'CONTENT'], ...revisions.map(rowOf)]),
  );
}

/** `coterie domain diff [FROM [TO]]`. Each is the number of a revision, or a file. */
export async function diff(first: string | undefined, second: string | undefined, flags: DomainFlags): Promise<void> {
  const client = management(flags);
  const sideOf = (word: string) => (/^\s*\d+\s*$/.test(word) ? Number(word) : word);
  let [from, to] = [first, second].map((word) => (word === undefined ? undefined : sideOf(word)));
  if (from === undefined || to === undefined) {
    const revisions = await client.history();
    const current = revisions[0]?.revision ?? 0;
    // A file alone is shown as the change that `apply` would make.
    [from, to] = typeof from === 'string' ? [current, from] : [from ?? previousIn(revisions), current];
  }
  const read = async (side: string | number) =>
    typeof side === 'number' ? client.configAt(side) : readConfigFile(side);
  const changes = differences(await read(from), await read(to));
  const label = (side: string | number) => (typeof side === 'number' ? `revision ${side}` : side);
  const heading = `from ${label(from)} to ${label(to)}`;
  show(flags, { from, to, changes }, () =>
    changes.length > 0 ? [`Changes ${heading}:`, ...changes.flatMap(linesOf)] : [`Nothing changes ${heading}`],
  );
}

/** `coterie domain rollback [REVISION]`. */
export async function rollback(given: string | undefined, flags: DomainFlags): Promise<void> {
  const wanted = given === undefined ? undefined : wholeNumber(given, 'rollback', 0);
  const client = management(flags);
  const revisions = await client.history();
  const restores = wanted ?? previousIn(revisions);
  const revision = await client.rollback(flags.revision ?? revisions[0]?.revision ?? 0, restores);
  show(flags, { revision, restores }, () => [`Revision ${revision} is now the configuration of revision ${restores}`]);
}

function previousIn([, previous]: readonly RevisionSummary[]): number {
  if (!previous) throw usageError('The history has no revision before the current one');
  return previous.revision;
}

function rowOf({ revision, atMs, master, cause, restores, missingContent }: RevisionSummary) {
  return [
    revision,
    atMs === null ? undefined : new Date(atMs).toISOString().replace(/\.\d+/, ''),
    master,
    restores === null ? cause : `${cause} to ${restores}`,
    missingContent.length > 0 ? `${missingContent.length} removed` : 'complete',
  ];
}

function linesOf({ path, from, to }: Difference): string[] {
  const steps = path.map((key) =>
    typeof key === 'string' && /^[\w$-]+$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`,
  );
  const place = steps.join('').replace(/^\./, '');
  const line = (sign: string, value: unknown) =>
    value === undefined ? [] : `${sign} ${place}: ${JSON.stringify(value)}`;
  return [line('-', from), line('+', to)].flat();
}
