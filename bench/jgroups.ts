// Gets JGroups ready to run. Only `fetchJGroups` needs a network.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const JGROUPS_VERSION = '5.5.7.Final';
const RAFT_VERSION = '1.1.4.Final';

const cache = fileURLToPath(new URL('.cache', import.meta.url));
const source = fileURLToPath(new URL('drivers/JGroupsDriver.java', import.meta.url));
const sha256 = (file: string) => createHash('sha256').update(readFileSync(file)).digest('hex');
const jarOf = (name: string, version: string, checksum: string) => ({
  artifact: `org.jgroups:${name}:${version}`,
  path: join(cache, `${name}-${version}.jar`),
  checksum,
});
const jars = [
  jarOf('jgroups', JGROUPS_VERSION, '0280f032a37b1d3c9e2a7c8235a652888d6acb35d43b2fd7d8878c5e9d4b2493'),
  jarOf('jgroups-raft', RAFT_VERSION, '4b355e78b1cf1ed2c4970992828232d4fa2813063a7183569ca273d2783ba027'),
];
const libraries = jars.map(({ path }) => path).join(delimiter);
const classes = join(cache, `driver-${sha256(source).slice(0, 12)}`);
const tool = (name: string) => (process.env.JAVA_HOME ? join(process.env.JAVA_HOME, 'bin', name) : name);

export const java = [tool('java'), '-cp', libraries + delimiter + classes];

function run(command: string, args: string[]): string {
  try {
    return execFileSync(command, args, { encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] });
  } catch (error) {
    const { code, stdout } = error as { code?: string; stdout?: string };
    const cause = code === 'ENOENT' ? 'is not installed' : `failed\n${stdout}`;
    throw new Error(`JGroups needs Maven and a JDK, 17 or later, and ${command} ${cause}`);
  }
}

export function fetchJGroups(): void {
  for (const { artifact } of jars.filter(({ path }) => !existsSync(path))) {
    run('mvn', ['-q', '-B', 'dependency:copy', `-Dartifact=${artifact}`, `-DoutputDirectory=${cache}`]);
  }
  compileDriver();
}

export function compileDriver(): void {
  for (const { path, checksum } of jars) {
    if (!existsSync(path)) throw new Error('JGroups is not here yet: run `npm run bench:fetch`');
    if (sha256(path) !== checksum) throw new Error(`${path} has the wrong checksum: delete it and fetch it again`);
  }
  if (existsSync(join(classes, 'JGroupsDriver.class'))) return;
  // The default way to join strings links at first use, which would add the driver's own cost to a timed view change.
  run(tool('javac'), ['--release', '17', '-XDstringConcat=inline', '-cp', libraries, '-d', classes, source]);
}

export const javaVersion = () => run(tool('java'), ['--version']).split('\n')[0];
