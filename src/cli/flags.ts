import { readFileSync } from 'node:fs';
import { type Command, Option } from 'commander';
import { type Config, configure } from '../channel/config.ts';
import { FIELDS } from '../channel/fields.ts';
import type { ChannelOptions } from '../channel/options.ts';
import { wholeNumber } from '../client/words.ts';
import { A_NAME, readName } from '../common/names.ts';
import { invalid } from '../common/options.ts';

/** Flag, description, and whether a command that only asks has any use for it. */
const CHANNEL_FLAGS = {
  bind: ['--bind <where>', 'loopback, an interface, an address or a CIDR range', true],
  multicast: ['--multicast <group>', 'address:port, or false', true],
  seeds: ['--seeds <list>', 'host:port of members, with commas between', true],
  name: ['--name <name>', "this member's name", false],
  port: ['--port <port>', "this member's port", false],
  advertise: ['--advertise <address>', 'host:port at which others reach this member, behind NAT', false],
  quorum: ['--quorum <count>', 'a number of members, seeds or kubernetes', false],
  voters: ['--voters <list>', 'the members that keep state on disk', false],
  dataDir: ['--data-dir <folder>', "this voter's folder", false],
  failureTimeoutMs: ['--failure-timeout-ms <ms>', 'how long a member may be silent', false],
  exitWatch: ['--exit-watch <on>', 'false to notice a crash only by time-out', false],
  roles: ['--roles <list>', 'roles that other members see', false],
} as const;

export type Flags = { [K in keyof typeof CHANNEL_FLAGS]?: string } & {
  cluster?: string;
  secretFile?: string;
  json?: boolean;
  /** Of commands that ask. */
  timeoutMs?: number;
  member?: string;
};

export const DEFAULT_TIMEOUT_MS = 5000;

export interface Description {
  /** One line, for the list of commands. */
  summary: string;
  details?: string;
  examples: string[];
  /** It runs when its parent is given no command. */
  isDefault?: boolean;
}

export function plainCommand(parent: Command, usage: string, description: Description): Command {
  const { summary, details, examples, isDefault = false } = description;
  return parent
    .command(usage, { isDefault })
    .summary(summary)
    .description(details ? `${summary}. ${details}` : summary)
    .option('--json', 'print JSON')
    .addHelpText('after', `\nExamples:\n${examples.map((example) => `  ${example}`).join('\n')}`);
}

/** For a command that becomes a member: `new Channel(channelOptions(flags)).connect(clusterOf(flags))`. */
export function joiningCommand(parent: Command, usage: string, description: Description): Command {
  return addChannelFlags(plainCommand(parent, usage, description), true);
}

/** For a command that asks a member: see `withClient`. It takes a member's flags too, so that one line serves both. */
export function askingCommand(parent: Command, usage: string, description: Description): Command {
  return addChannelFlags(plainCommand(parent, usage, description), false)
    .option('--member <name>', 'ask this member, by name or address')
    .option('--timeout-ms <ms>', `how long to wait for an answer (default: ${DEFAULT_TIMEOUT_MS})`, (text) =>
      wholeNumber(text, '--timeout-ms', 500, 3_600_000),
    );
}

function addChannelFlags(command: Command, joins: boolean): Command {
  command.option('--cluster <name>', "the cluster's name (COTERIE_CLUSTER)");
  // program.ts loads them before any command runs.
  command.option('--env-file <path>', 'read variables from here, as Node does', (path, earlier: string[] = []) => [
    ...earlier,
    path,
  ]);
  for (const [key, [flag, description, asks]] of Object.entries(CHANNEL_FLAGS)) {
    const { variable }: { variable?: string; takes: string } = FIELDS[key as keyof typeof CHANNEL_FLAGS];
    command.addOption(
      new Option(flag, variable ? `${description} (${variable})` : description).hideHelp(!joins && !asks),
    );
  }
  // Were it unknown, the error would repeat its value.
  const secret = new Option('--secret <secret>').hideHelp().argParser(() => {
    throw invalid('Other users can read a flag, so the secret goes in COTERIE_SECRET or in --secret-file');
  });
  return command.option('--secret-file <path>', 'read the secret from here, not COTERIE_SECRET').addOption(secret);
}

export function clusterOf(flags: Flags): string {
  const given = flags.cluster ?? (process.env.COTERIE_CLUSTER?.trim() || undefined);
  if (given === undefined) throw invalid('Name the cluster with --cluster, or in COTERIE_CLUSTER');
  const name = readName(given);
  if (name === undefined) throw invalid(`--cluster takes ${A_NAME}`);
  return name;
}

/** The channel reads text as it does from the environment, which gives whatever the flags do not. */
export function channelOptions(flags: Flags): ChannelOptions {
  const given = Object.keys(CHANNEL_FLAGS).map((key) => [key, flags[key as keyof typeof CHANNEL_FLAGS]]);
  return { ...Object.fromEntries(given), secret: secretOf(flags) };
}

/** Where members are to be found. Who a member is does not matter, and its port only completes seeds that have none. */
export function askingConfig(flags: Flags): Config {
  const { bind, multicast, seeds, port, advertise, secret } = channelOptions(flags);
  const { COTERIE_BIND, COTERIE_MULTICAST, COTERIE_SEEDS, COTERIE_PORT, COTERIE_ADVERTISE, COTERIE_SECRET } =
    process.env;
  const environment = { COTERIE_MULTICAST, COTERIE_SEEDS, COTERIE_PORT, COTERIE_ADVERTISE, COTERIE_SECRET };
  return configure(
    { bind, multicast, seeds, port, advertise, secret, ...arbiterOf(flags) },
    bind ? environment : { ...environment, COTERIE_BIND: COTERIE_BIND?.trim() || 'loopback' },
  );
}

/** An arbiter lists the members. The other settings say nothing of where they are. */
function arbiterOf({
  quorum = process.env.COTERIE_QUORUM,
  voters = process.env.COTERIE_VOTERS,
}: Flags): ChannelOptions {
  if (FIELDS.quorum.read(quorum) === 'kubernetes') return { quorum: 'kubernetes' };
  return quorum?.trim() || voters?.trim() ? {} : { database: process.env.COTERIE_DATABASE_URL?.trim() || undefined };
}

function secretOf({ secretFile }: Flags): string | undefined {
  try {
    return secretFile === undefined ? undefined : readFileSync(secretFile, 'utf8');
  } catch (error) {
    // The path is left out, in case the secret itself was given.
    throw invalid(`The file of --secret-file cannot be read: ${(error as NodeJS.ErrnoException).code}`);
  }
}
