import type { Command } from 'commander';
import { newSecret } from '../../node/home.ts';
import { type Flags, plainCommand } from '../flags.ts';
import { show } from '../output.ts';

export function addSecret(program: Command): void {
  plainCommand(program, 'secret', {
    summary: 'Make a secret for a cluster',
    examples: ['(umask 077; coterie secret > orders.secret)'],
  }).action((flags: Flags) => show(flags, { secret: newSecret() }, ({ secret }) => [secret]));
}
