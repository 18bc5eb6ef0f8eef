// Gets JGroups ready to run. Only `fetchJGroups` needs a network.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const JGROUPS_VERSION = '5.5.7.Final';
const JAR_SHA256 = '0280f032a37b1d3c9e2a7c8235a652888d6acb35d43b2fd7d8878c5e9d4b2493';

const cache = fileURLToPath(new URL('.cache', import.meta.url));
const source = fileURLToPath(new URL('drivers/JGroupsDriver.java', import.meta.url));
const jar = join(cache, `jgroups-${JGROUPS_VERSION}.jar`);
const sha256 = (file) => createHash('sha256').update(readFileSync(file)).digest('hex');
const classes = join(cache, `driver-${sha256(source).slice(0, 12)}`);
const tool = (name) => (process.env.JAVA_HOME ? join(process.env.JAVA_HOME, 'bin', name) : name);

export const java = [tool('java'), '-cp', jar + delimiter + classes];

function run(command, args) {
  try {
    return execFileSync(command, args, { encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] });
  } catch (error) {
    const cause = error.code === 'ENOENT' ? 'is not installed' : `failed\n${error.stdout}`;
    throw new Error(`JGroups needs Maven and a JDK, 17 or later, and ${command} ${cause}`);
  }
}

export function fetchJGroups() {
  const artifact = `org.jgroups:jgroups:${JGROUPS_VERSION}`;
  if (!existsSync(jar))
    run('mvn', ['-q', '-B', 'dependency:copy', `-Dartifact=${artifact}`, `-DoutputDirectory=${cache}`]);
  compileDriver();
}

export function compileDriver() {
  if (!existsSync(jar)) throw new Error('JGroups is not here yet: run `npm run bench:fetch`');
  if (sha256(jar) !== JAR_SHA256) throw new Error(`${jar} has the wrong checksum: delete it and fetch it again`);
  if (existsSync(join(classes, 'JGroupsDriver.class'))) return;
  // The default way to join strings links at first use, which would add the driver's own cost to a timed view change.
  run(tool('javac'), ['--release', '17', '-XDstringConcat=inline', '-cp', jar, '-d', classes, source]);
}

export const javaVersion = () => run(tool('java'), ['--version']).split('\n')[0];
