// `dns.lookup` cannot be cancelled, and takes one of the two threads that all of a process's lookups share. While DNS
// is silent it would hold up the application's own, and its exit. A `Resolver` does neither, but asks only for the
// exact name, so the hosts file and the search domains are applied here.

import { lookup, Resolver } from 'node:dns/promises';
import { readFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import { familyOf } from '../common/addresses.ts';
import { hasCode } from '../common/errors.ts';

/** The wait doubles with each try. */
const PATIENCE = { timeout: 1000, tries: 3 };

/** At least one address, or why there is none. */
export type Answer = readonly string[] | 'no such name' | 'DNS does not answer';

/** The system's own lookups go one at a time, so that one thread is always left to the application. */
let systemLookups: Promise<unknown> = Promise.resolve();

/** Resolves a name as the system would. The files are read each time, as they change with the network. */
export async function lookUp(name: string, family: 4 | 6, signal: AbortSignal): Promise<Answer> {
  if (name === 'localhost') return [family === 4 ? '127.0.0.1' : '::1'];
  const hostsFile =
    process.platform === 'win32' ? `${process.env.SystemRoot}/System32/drivers/etc/hosts` : '/etc/hosts';
  const listed = (await linesOf(hostsFile, name.replace(/\.$/, '')))
    .map(([address = '']) => address)
    .filter((address) => familyOf(address) === family);
  if (listed.length > 0) return listed;

  const multicastDns = /^[^.]+\.local\.?$/.test(name) && (await hasOtherSources());
  const answer = multicastDns ? 'no such name' : await askDns(await candidatesFor(name), family, signal);
  if (typeof answer !== 'string') return answer;
  // The system would ask DNS again, which is harmless only if that has just answered.
  if (answer !== 'no such name' || !(await hasOtherSources())) return answer;
  const found = systemLookups.then(() => (signal.aborted ? [] : lookup(name, { all: true, family }).catch(() => [])));
  systemLookups = found;
  const addresses = (await found).map(({ address }) => address);
  return addresses.length > 0 ? addresses : answer;
}

async function askDns(candidates: readonly string[], family: 4 | 6, signal: AbortSignal): Promise<Answer> {
  const resolver = new Resolver(PATIENCE);
  const cancel = () => resolver.cancel();
  signal.addEventListener('abort', cancel);
  try {
    let answer: Answer = 'no such name';
    for (const candidate of candidates) {
      if (signal.aborted) return 'DNS does not answer';
      try {
        const addresses = await (family === 4 ? resolver.resolve4(candidate) : resolver.resolve6(candidate));
        if (addresses.length > 0) return addresses;
      } catch (error) {
        // A later domain may have another host of this name, so silence does not lead on to it.
        if (hasCode(error, 'ETIMEOUT', 'ECANCELLED')) return 'DNS does not answer';
        // A forwarder fails when its own servers are silent. systemd-resolved also fails every name of one word.
        const failed = hasCode(error, 'ECONNREFUSED') || (hasCode(error, 'ESERVFAIL') && candidate.includes('.'));
        if (failed) answer = 'DNS does not answer';
      }
    }
    return answer;
  } finally {
    signal.removeEventListener('abort', cancel);
  }
}

/** The names to ask for, in the order of resolv.conf(5). */
async function candidatesFor(name: string): Promise<string[]> {
  if (name.endsWith('.')) return [name];
  const lines = await linesOf('/etc/resolv.conf');
  const { LOCALDOMAIN, RES_OPTIONS = '' } = process.env;
  const listed = lines.findLast(([key]) => key === 'search' || key === 'domain')?.slice(1);
  const domains = LOCALDOMAIN?.split(/\s+/) ?? listed ?? [hostname().replace(/^[^.]*\.?/, '')];
  const options = [...lines.filter(([key]) => key === 'options').flat(), ...RES_OPTIONS.split(/\s+/)];
  const ndots = Number(options.findLast((option) => option.startsWith('ndots:'))?.slice('ndots:'.length) ?? 1);
  const searched = domains.filter((domain) => domain && domain !== '.').map((domain) => `${name}.${domain}`);
  return name.split('.').length > ndots ? [name, ...searched] : [...searched, name];
}

/** Whether the system knows names that are in neither the hosts file nor DNS: by mDNS, say, or a VPN's own resolver. */
async function hasOtherSources(): Promise<boolean> {
  if (process.platform !== 'linux') return true;
  const sources = (await linesOf('/etc/nsswitch.conf')).find(([key]) => key === 'hosts:')?.slice(1) ?? [];
  return sources.some((source) => /^\w+$/.test(source) && source !== 'files' && source !== 'dns');
}

/** The words of each line, or of those that have this word. To the system too, a file that cannot be read is empty. */
async function linesOf(path: string, word = ''): Promise<string[][]> {
  const text = await readFile(path, 'utf8').catch(() => '');
  return text
    .toLowerCase()
    .split('\n')
    .filter((line) => line.includes(word))
    .map((line) =>
      line
        .replace(/[#;].*/s, '')
        .trim()
        .split(/\s+/),
    )
    .filter((words) => word === '' || words.includes(word));
}
