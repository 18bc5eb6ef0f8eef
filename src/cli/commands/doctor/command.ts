import type { Command } from 'commander';
import { type LockFlags, lockFindings, readLocks, withLockFlags } from '../../database-locks.ts';
import { EXIT } from '../../exit.ts';
import { askingCommand } from '../../flags.ts';
import { show } from '../../output.ts';
import { diagnose } from './diagnose.ts';
import { examine } from './examine.ts';
import type { Finding } from './finding.ts';

const MARKS = { ok: 'ok     ', warning: 'WARNING', problem: 'PROBLEM' };

export function addDoctor(program: Command): void {
  const command = askingCommand(program, 'doctor', {
    summary: 'Find out why members do not meet',
    details: 'Run it on the host, and in the environment, of a member that is left out.',
    examples: ['coterie doctor --cluster orders --bind eth0'],
  });
  withLockFlags(command).action(async (flags: LockFlags) => {
    const locks = await readLocks(flags);
    const findings: Finding[] = locks ? lockFindings(locks) : diagnose(await examine(flags));
    const problems = findings.filter(({ level }) => level === 'problem').map(({ check }) => check);
    show(flags, { healthy: problems.length === 0, findings }, () => findings.flatMap(describe));
    if (problems.includes('nobody')) process.exitCode = EXIT.noAnswer;
    else if (problems.some((check) => check !== 'primary')) process.exitCode = EXIT.failed;
    else if (problems.length > 0) process.exitCode = EXIT.notPrimary;
  });
}

function describe({ level, message, help }: Finding): string[] {
  return [`${MARKS[level]}  ${message}`, ...(help ? [`         ${help}`] : [])];
}
