import { hostname } from 'node:os';
import type { Channel } from '../channel/channel.ts';
import type { Platform } from '../channel/platform.ts';
import { systemClock } from '../common/clock.ts';
import { newId } from '../common/ids.ts';
import { isContainerMain } from './container.ts';
import { openEndpoint } from './endpoint.ts';
import { homeFolder } from './home.ts';
import { stateFolder } from './home-state.ts';
import type { SealedStream } from './sealed-stream.ts';

/** `serve` answers operators. It is handed in, as it knows the services, which are above the host. */
export function nodePlatform(serve: (channel: Channel, stream: SealedStream) => void): Platform {
  return {
    clock: systemClock,
    environment: process.env,
    hostName: hostname(),
    isContainerMain,
    stateFolder: (cluster) => stateFolder(homeFolder(), cluster),
    random: Math.random,
    newId,
    open: (opening) => openEndpoint({ ...opening, operate: (stream) => serve(opening.channel, stream) }),
  };
}
