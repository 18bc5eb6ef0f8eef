import { Client } from '../client/client.ts';
import { changing } from '../client/override.ts';
import type { Place } from '../client/place.ts';
import { Probe } from '../client/probe.ts';
import { inHome, localSecret } from '../node/home.ts';
import { chooseInterface } from '../node/interfaces.ts';
import { createKeyring } from '../node/keyring.ts';
import { askingConfig, clusterOf, DEFAULT_TIMEOUT_MS, type Flags } from './flags.ts';
import { warn } from './output.ts';

export async function placeOf(flags: Flags): Promise<Place> {
  const cluster = clusterOf(flags);
  const config = askingConfig(flags);
  const nic = chooseInterface(config);
  const keyring = createKeyring(config.secrets ?? [await inHome(localSecret)], cluster);
  const multicast = nic.address !== '::1' && config.multicast;
  return { cluster, config, nic, keyring, multicast, timeoutMs: flags.timeoutMs ?? DEFAULT_TIMEOUT_MS };
}

/** Opens a client for the flags of an `askingCommand`, and closes it after `work`. */
export async function withClient<T>(flags: Flags, work: (client: Client) => Promise<T>): Promise<T> {
  const place = await placeOf(flags);
  const probe = new Probe(place.nic, place.keyring);
  try {
    await probe.open(place.multicast);
    return await work(new Client(place, probe, flags.member?.trim()));
  } finally {
    await probe.close();
  }
}

/** For a command that asks one thing. */
export function askCluster<Result>(flags: Flags, request: string, input?: unknown): Promise<Result> {
  return withClient(flags, (client) => changing(client, warn).ask<Result>(request, input));
}
