import { Channel as PortableChannel } from './channel/channel.ts';
import type { ChannelOptions } from './channel/options.ts';
import type { Platform } from './channel/platform.ts';
import { nodePlatform } from './thread/platform.ts';

/** One member of a cluster: its views, its messages, its lease and the registry. */
export class Channel<T = unknown> extends PortableChannel<T> {
  constructor(options?: ChannelOptions);
  /** @internal */
  constructor(options: ChannelOptions, platform: Platform);
  constructor(options: ChannelOptions = {}, platform: Platform = nodePlatform()) {
    super(options, platform);
  }
}
