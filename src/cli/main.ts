#!/usr/bin/env node
import { hasCode } from '../common/errors.ts';
import { runCommand } from './program.ts';

// As in `coterie watch | head -1`.
process.stdout.on('error', (error) => {
  if (!hasCode(error, 'EPIPE')) throw error;
  process.exit();
});

await runCommand(process.argv.slice(2));
