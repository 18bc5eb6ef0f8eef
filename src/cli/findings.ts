// How `status` and `doctor` print findings, and the exit code that both give for them.
import { EXIT } from './exit.ts';

interface Printable {
  readonly check: string;
  readonly level: keyof typeof MARKS;
  readonly message: string;
  readonly help?: string | undefined;
}

const MARKS = { ok: 'ok     ', warning: 'WARNING', problem: 'PROBLEM' };
const LEADERLESS = ['primary', 'no-master'];

/** The finding, and under it what to do. */
export function describeFinding({ level, message, help }: Printable): string[] {
  return [`${MARKS[level]}  ${message}`, ...(help ? [`         ${help}`] : [])];
}

/** Warnings leave it at 0. */
export function exitCodeFor(findings: readonly Printable[]): number {
  const problems = findings.flatMap(({ level, check }) => (level === 'problem' ? check : []));
  if (problems.length === 0) return EXIT.fine;
  if (problems.includes('nobody')) return EXIT.noAnswer;
  // A split is the usual cause of having no leader, and no further problem.
  const others = problems.filter((check) => check !== 'split');
  return others.length > 0 && others.every((check) => LEADERLESS.includes(check)) ? EXIT.notPrimary : EXIT.failed;
}
