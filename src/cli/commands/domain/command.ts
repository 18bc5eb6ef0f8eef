import type { Command } from 'commander';
import { askingCommand, type Description, plainCommand, wholeNumber } from '../../flags.ts';
import type { DomainFlags } from './actions.ts';

const actions = () => import('./actions.ts');

export function addDomain(program: Command): void {
  const domain = program
    .command('domain')
    .summary("Read and change a domain's configuration and content")
    .addHelpText(
      'after',
      '\nExamples:\n  coterie domain status --cluster fleet\n  coterie domain apply fleet.yaml --cluster fleet',
    );
  const command = (usage: string, description: Description) =>
    askingCommand(domain, usage, description)
      .option('--url <url>', 'the management interface, or a proxy before it (COTERIE_DOMAIN_URL)')
      .option('--token-file <path>', 'read the token from here, not COTERIE_DOMAIN_TOKEN');

  command('status', {
    summary: 'Show the master, the hosts and the content',
    isDefault: true,
    details: 'With --member, any host answers for itself, also when there is no master.',
    examples: ['coterie domain status --cluster fleet --member web1', 'coterie domain status --url http://proxy:9990'],
  }).action(async (flags: DomainFlags) => (await actions()).status(flags));

  command('get', {
    summary: 'Print the configuration',
    examples: ['coterie domain get --cluster fleet > fleet.yaml', 'coterie domain get --offline /var/lib/fleet'],
  })
    .option('--offline <folder>', "read a host's copy from its data folder")
    .action(async (flags: DomainFlags) => (await actions()).get(flags));

  command('apply <file>', {
    summary: 'Replace the configuration with a JSON or YAML file',
    examples: ['coterie domain apply fleet.yaml --revision 7 --cluster fleet'],
  })
    .option('--revision <number>', 'only if this is the current revision', (text) => wholeNumber(text, '--revision', 0))
    .action(async (file: string, flags: DomainFlags) => (await actions()).apply(file, flags));

  command('upload <file>', {
    summary: 'Store a file as content, and print its hash',
    examples: ['coterie domain upload shop.tar --cluster fleet'],
  }).action(async (file: string, flags: DomainFlags) => (await actions()).upload(file, flags));

  command('download <hash> <file>', {
    summary: 'Save content to a new file',
    examples: ['coterie domain download "$HASH" shop.tar --cluster fleet'],
  }).action(async (hash: string, file: string, flags: DomainFlags) => (await actions()).download(hash, file, flags));

  plainCommand(domain, 'check <file>', {
    summary: 'Print a configuration file as the domain would read it',
    examples: ['coterie domain check fleet.yaml'],
  }).action(async (file: string, flags: DomainFlags) => (await actions()).check(file, flags));
}
