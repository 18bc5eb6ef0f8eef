import type { Command } from 'commander';
import { wholeNumber } from '../../client/words.ts';
import { withClient } from '../asking.ts';
import { untilStopped } from '../exit.ts';
import { askingCommand, type Flags } from '../flags.ts';
import { show } from '../output.ts';

export function addConsole(program: Command): void {
  const command = askingCommand(program, 'console', {
    summary: 'Serve a live web page of the cluster, on loopback',
    details: 'Whoever has the URL that it prints can act on the cluster.',
    examples: ['coterie console --cluster orders', 'coterie console --cluster orders --port 8080'],
  });
  // The console is no member, so the flag is free. COTERIE_PORT is still a member's.
  const option = command.options.find(({ long }) => long === '--port');
  if (option) option.hideHelp(false).description = 'the port of the page (default: any free one)';

  command.action(async ({ port = '0', ...flags }: Flags) => {
    const number = wholeNumber(port, '--port', 0, 65_535);
    const { serveConsole } = await import('../../console/server.ts');
    const announce = (url: string) => show(flags, { url }, () => [`The console is at ${url}`, 'Ctrl-C stops it.']);
    const stopped = untilStopped();
    await withClient(flags, (client) => serveConsole(client, number, announce, stopped));
  });
}
