// Simulated clusters for tests. A test that makes one has it closed when it ends.
import { onTestFinished } from 'vitest';
import type { Channel, ChannelOptions } from '../../src/index.ts';
import { Simulation, type SimulationOptions } from '../../src/testing/index.ts';

export const CLUSTER = 'test';
/** What a channel needs off loopback. */
export const LAN = { bind: 'eth0', secret: 'a secret for the tests', port: 7800 };

export function simulate(options?: SimulationOptions) {
  const sim = new Simulation(options);
  onTestFinished(() => sim.close());
  return sim;
}

/** Whether these channels, and no others, share one view. */
export function together(channels: Channel[]) {
  const ids = channels.map(({ self }) => self.id).sort();
  const holdsAll = ({ view }) => `${view.members.map(({ id }) => id).sort()}` === `${ids}`;
  return channels.every((channel) => channel.view.id === channels[0].view.id && holdsAll(channel));
}

/** Whether they share one view, and each may act in it. */
export const primary = (channels: Channel[]) => together(channels) && channels.every(({ lease }) => lease);

export const namesIn = ({ view }: Channel) => view.members.map(({ name }) => name).join('');

/** One channel for each name, joined in that order. Unless no quorum is set off loopback, they are primary. */
export async function cluster(
  sim: Simulation,
  names: Iterable<string>,
  options: ChannelOptions | ((name: string) => ChannelOptions) = {},
) {
  const channels: Channel[] = [];
  for (const name of names) {
    const channel = sim.channel({ name, ...(typeof options === 'function' ? options(name) : options) });
    await sim.run(channel.connect(CLUSTER));
    channels.push(channel);
  }
  await sim.until(
    () => primary(channels) || (together(channels) && channels[0].status().reason === 'no-quorum-setting'),
  );
  return channels;
}

/** A logger that keeps its lines, as `{ level, message, ...fields }`. */
export function recordingLogger() {
  const lines = [];
  const at = (level) => (fields, message) => void lines.push({ level, message, ...fields });
  return { lines, debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}
