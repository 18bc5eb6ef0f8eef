import type { Command } from 'commander';
import { type LockFlags, lockFindings, readLocks, withLockFlags } from '../../database-locks.ts';
import { EXIT } from '../../exit.ts';
import { describeFinding, exitCodeFor } from '../../findings.ts';
import { askingCommand } from '../../flags.ts';
import { show } from '../../output.ts';
import { diagnose } from './diagnose.ts';
import { examine } from './examine.ts';
import type { Finding } from './finding.ts';

/** Adds `coterie doctor`. */
export function addDoctor(program: Command): void {
  const command = askingCommand(program, 'doctor', {
    summary: 'Check the network to each member, and show what is amiss',
    details: 'Run it on the host, and in the environment, of a member that is left out.',
    examples: ['coterie doctor --cluster orders --bind eth0'],
  });
  withLockFlags(command).action(async (flags: LockFlags) => {
    const locks = await readLocks(flags);
    const findings: Finding[] = locks ? lockFindings(locks) : diagnose(await examine(flags));
    process.exitCode = exitCodeFor(findings);
    show(flags, { healthy: process.exitCode === EXIT.fine, findings }, () => findings.flatMap(describeFinding));
  });
}
