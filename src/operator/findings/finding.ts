// What is amiss in a cluster. `status`, `doctor`, `watch`, the console and the metrics all tell these same findings.

/** The names of all findings. They are stable: scripts and alert rules switch on them. docs/troubleshooting.md has each. */
export const CHECKS = [
  'primary',
  'two-primaries',
  'split',
  'silent',
  'restoring',
  'voter-missing',
  'blocked',
  'drained',
  'failing',
  'below-quorum',
  'runs-nowhere',
  'shard-count',
  'overdue',
  'suspended',
  'store',
  'hanging',
  'dead-letters',
  'no-master',
  'domain',
] as const;

/** One of `CHECKS`. */
export type Check = (typeof CHECKS)[number];

/** What a finding is about: a service, a member or voter, or the cluster. */
export interface Subject {
  readonly kind: string;
  readonly name: string;
}

/** One thing that an operator should know, as plain JSON. */
export interface Finding extends Subject {
  readonly check: Check;
  /** With a `problem`, work is not being done, or may be done twice. With a `warning`, it goes on or was stopped on purpose. */
  readonly level: 'warning' | 'problem';
  /** What is the matter, in whole sentences and with members' names. */
  readonly message: string;
  /** What to do about it. */
  readonly help: string;
}

/** Makes findings about one subject. */
export function about({ kind, name }: Subject) {
  const at =
    (level: Finding['level']) =>
    (check: Check, message: string, help: string): Finding => {
      return { check, level, kind, name, message: /[.!?]$/.test(message) ? message : `${message}.`, help };
    };
  return { warning: at('warning'), problem: at('problem') };
}

/** Problems first, and otherwise in the order given. */
export function gravestFirst(findings: readonly Finding[]): Finding[] {
  return findings.toSorted((a, b) => Number(b.level === 'problem') - Number(a.level === 'problem'));
}

/** A command for an operator to copy. A word that a shell would split or expand is quoted. */
export function command(...words: string[]): string {
  const quoted = words.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`));
  return `\`coterie ${quoted.join(' ')}\``;
}
