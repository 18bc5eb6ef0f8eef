import type { Command } from 'commander';
import { wholeNumber } from '../../../client/words.ts';
import { askingCommand, type Description, plainCommand } from '../../flags.ts';
import type { DomainFlags } from './reach.ts';

const config = () => import('./config.ts');
const content = () => import('./content.ts');
const history = () => import('./history.ts');
const hosts = () => import('./hosts.ts');

const REVISION_FLAG = [
  '--revision <number>',
  'only if this is the current revision',
  (text: string) => wholeNumber(text, '--revision', 0),
] as const;

/** `coterie domain`, whose code is loaded only when it runs. */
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
  }).action(async (flags: DomainFlags) => (await hosts()).status(flags));

  command('get', {
    summary: 'Print the configuration',
    details: "With --member, it prints that host's own copy if there is no master.",
    examples: ['coterie domain get --cluster fleet > fleet.yaml', 'coterie domain get --offline /var/lib/fleet'],
  })
    .option('--offline <folder>', "read a host's copy from its data folder")
    .action(async (flags: DomainFlags) => (await config()).get(flags));

  command('apply <file>', {
    summary: 'Replace the configuration with a JSON or YAML file',
    details: 'A file that get printed is refused if the configuration has changed since.',
    examples: ['coterie domain apply fleet.yaml --cluster fleet'],
  })
    .option(...REVISION_FLAG)
    .option('--force', 'whatever revision the file was made from')
    .action(async (file: string, flags: DomainFlags) => (await config()).apply(file, flags));

  command('history', {
    summary: 'List the revisions that the domain keeps',
    examples: ['coterie domain history --cluster fleet'],
  }).action(async (flags: DomainFlags) => (await history()).history(flags));

  command('diff [from] [to]', {
    summary: 'Compare revisions or files',
    details: 'By default it shows the last change. One revision or file is compared with the current revision.',
    examples: ['coterie domain diff 5 7 --cluster fleet', 'coterie domain diff fleet.yaml --cluster fleet'],
  }).action(async (from: string | undefined, to: string | undefined, flags: DomainFlags) =>
    (await history()).diff(from, to, flags),
  );

  command('rollback [revision]', {
    summary: 'Make an earlier configuration the next revision',
    details: 'By default it is the one before the current one.',
    examples: ['coterie domain rollback 5 --cluster fleet'],
  })
    .option(...REVISION_FLAG)
    .action(async (revision: string | undefined, flags: DomainFlags) => (await history()).rollback(revision, flags));

  command('move <candidate>', {
    summary: 'Make another candidate the master',
    examples: ['coterie domain move b --cluster fleet'],
  }).action(async (name: string, flags: DomainFlags) => (await hosts()).move(name, flags));

  command('upload <file>', {
    summary: 'Store a file as content, and print its hash',
    examples: ['coterie domain upload shop.tar --cluster fleet'],
  }).action(async (file: string, flags: DomainFlags) => (await content()).upload(file, flags));

  command('download <hash> <file>', {
    summary: 'Save content to a new file',
    examples: ['coterie domain download "$HASH" shop.tar --cluster fleet'],
  }).action(async (hash: string, file: string, flags: DomainFlags) => (await content()).download(hash, file, flags));

  plainCommand(domain, 'check <file>', {
    summary: 'Print a configuration file as the domain would read it',
    examples: ['coterie domain check fleet.yaml'],
  }).action(async (file: string, flags: DomainFlags) => (await config()).check(file, flags));
}
