// The configuration's entries in the registry: the current revision, and some that it replaced.
import type { Registry } from '../../channel/registry.ts';
import { CoterieError, usageError } from '../../common/errors.ts';
import type { AnyChannel } from '../../services/service.ts';
import { KEYS } from '../keys.ts';
import { type ConfigRevision, revisionOf } from './config.ts';

/** Format 1 had no history, and its entry lacks `atMs`, `master` and `cause`. */
const FORMAT = 2;
/** Every member holds the history in memory, and each that joins copies it. */
const MAX_EARLIER_REVISIONS = 20;
const MAX_EARLIER_BYTES = 4_000_000;

/** How a revision came about. A push is that of `electFirst`. */
export type Cause = 'update' | 'rollback' | 'push' | 'promotion';

/** One revision in the history. The null fields are those of revision 0, and of one that Coterie 0.1 made. */
export interface RevisionSummary {
  /** Its number. */
  readonly revision: number;
  /** When it was made: milliseconds since 1970, on the master's clock. */
  readonly atMs: number | null;
  /** The name of the master that made it. */
  readonly master: string | null;
  /** How it came about. */
  readonly cause: Cause | null;
  /** Of a rollback: the revision that it brought back. */
  readonly restores: number | null;
  /** The hashes of its content that the domain no longer has. A rollback needs them uploaded again. */
  readonly missingContent: readonly string[];
}

interface StoredRevision extends Omit<RevisionSummary, 'missingContent'> {
  readonly format: number;
  readonly text: string;
}

/** What is said of a revision as it is made. */
export type Origin = { readonly cause: Cause; readonly restores?: number };

const FIRST = { format: FORMAT, revision: 0, text: '{}', atMs: null, master: null, cause: null, restores: null };

/** From this member's copy of the registry. An entry of format 1 is migrated as it is read. */
export function currentRevision(registry: Registry): StoredRevision & { readonly stamp: number } {
  const entry = registry.peek<StoredRevision>(KEYS.config);
  const { format = FORMAT } = entry?.value ?? {};
  if (format > FORMAT) {
    throw new CoterieError('DOMAIN_REFUSED', `The domain has format ${format}, and this release reads ${FORMAT}`);
  }
  return { ...FIRST, ...entry?.value, format: FORMAT, stamp: entry?.version ?? 0 };
}

/** Newest first, beginning with the current one. */
export function summarize(registry: Registry): RevisionSummary[] {
  return keptRevisions(registry).map(({ revision, text, atMs, master, cause, restores }) => {
    const missingContent = revisionOf(revision, text).references.filter((hash) => !registry.peek(KEYS.content(hash)));
    return { revision, atMs, master, cause, restores, missingContent };
  });
}

/** The configuration of a revision, as JSON. Throws if the history does not have it. */
export function textAt(registry: Registry, revision: number): string {
  const kept = keptRevisions(registry);
  const found = kept.find((stored) => stored.revision === revision);
  if (found) return found.text;
  const numbers = kept.map((stored) => stored.revision).join(', ');
  throw usageError(`The history has no revision ${String(revision)}. It has ${numbers}`);
}

/** Whether the history has this very revision. */
export function isInHistory(registry: Registry, { revision, text }: ConfigRevision): boolean {
  return keptRevisions(registry).some((kept) => kept.revision === revision && kept.text === text);
}

/** The writes that make a revision current, and move the present one into the history. */
export function writesFor(
  { registry, clock, self }: AnyChannel,
  { revision, text }: ConfigRevision,
  { cause, restores }: Origin,
): { key: string; value: unknown }[] {
  const { stamp: _, ...present } = currentRevision(registry);
  const made = { atMs: Math.round(clock.wallMs()), master: self.name, cause, restores: restores ?? null };
  return [
    { key: KEYS.config, value: { format: FORMAT, revision, text, ...made } satisfies StoredRevision },
    { key: KEYS.history(present.revision), value: present },
  ];
}

/** The keys of the revisions that are past the history's limits: now, or once the current one has been `replaced`. */
export function expiredKeys(registry: Registry, { replaced }: { replaced: boolean }): string[] {
  let bytes = 0;
  return keptRevisions(registry)
    .slice(replaced ? 0 : 1)
    .flatMap(({ revision, text }, index) => {
      bytes += Buffer.byteLength(text);
      return index >= MAX_EARLIER_REVISIONS || bytes > MAX_EARLIER_BYTES ? KEYS.history(revision) : [];
    });
}

function keptRevisions(registry: Registry): StoredRevision[] {
  const { stamp: _, ...current } = currentRevision(registry);
  const earlier = registry.peekAll<StoredRevision>(KEYS.history('')).map(({ value }) => value);
  return [current, ...earlier.sort((a, b) => b.revision - a.revision)];
}
