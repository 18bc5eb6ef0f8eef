// Commands about the state work whether or not the cluster runs. Where its state is in the home folder or a database
// and no member runs, the command becomes the one member for as long as it takes.
import type { Ask } from '../client/backup.ts';
import { expectedAt } from '../client/place.ts';
import { hasCode } from '../common/errors.ts';
import { homeFolder } from '../node/home.ts';
import { stateFolder } from '../node/home-state.ts';
import type { Channel } from '../node-channel.ts';
import { placeOf, withClient } from './asking.ts';
import { channelOptions, clusterOf, type Flags } from './flags.ts';

/** Long enough for the lease of members that were killed to lapse. */
const FOUNDING_MS = 60_000;

/** What the flags and the environment say of the cluster's setting. */
export function settingOf({ voters, quorum }: Flags): 'database' | 'other' | undefined {
  const stated = (name: string) => Boolean(process.env[name]?.trim());
  if (voters || quorum || stated('COTERIE_VOTERS') || stated('COTERIE_QUORUM')) return 'other';
  return stated('COTERIE_DATABASE_URL') ? 'database' : undefined;
}

/** The cluster's folder in COTERIE_HOME, if it is on this one host and no member runs. The folder need not exist. */
export async function stoppedHome(flags: Flags): Promise<string | undefined> {
  const place = await placeOf(flags);
  if (!place.config.loopback || settingOf(flags) || (await expectedAt(place)).living.length > 0) return undefined;
  return stateFolder(homeFolder(), place.cluster);
}

/** Gives `work` a member to ask. */
export async function withMember<T>(flags: Flags, work: (ask: Ask) => Promise<T>): Promise<T> {
  const askingSelf = async (channel: Channel) => {
    const { answer } = await import('../operator/serve.ts');
    const call = { signal: new AbortController().signal, push() {} };
    return work(async (request, input) => answer(channel, { request, input }, call) as never);
  };
  if (await stoppedHome(flags)) return asMember(flags, askingSelf);
  return withClient(flags, async (client) => {
    const survey = await client.survey().catch((error) => {
      if (!hasCode(error, 'NO_ANSWER') || settingOf(flags) !== 'database') throw error;
    });
    if (!survey) return asMember(flags, askingSelf);
    const { address } = client.chosenIn(survey.views);
    return work((request, input, at = address) => client.askAt(at, request, input));
  });
}

/** Joins as a guest, and gives `work` the channel once that holds a lease. */
export async function asMember<T>(flags: Flags, work: (channel: Channel) => Promise<T>): Promise<T> {
  const { Channel } = await import('../node-channel.ts');
  const { bind } = (await placeOf(flags)).config;
  const channel = new Channel({ ...channelOptions(flags), bind, guest: true });
  try {
    await channel.connect(clusterOf(flags));
    await channel.ready({ timeoutMs: FOUNDING_MS });
    return await work(channel);
  } finally {
    await channel.close();
  }
}
