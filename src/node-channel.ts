import { Channel as PortableChannel } from './channel/channel.ts';
import type { ChannelOptions } from './channel/options.ts';
import type { Platform } from './channel/platform.ts';
import { nodePlatform } from './node/platform.ts';
import type { SealedStream } from './node/sealed-stream.ts';

/** One member of a cluster: its views, its messages, its lease and the registry. */
export class Channel<T = unknown> extends PortableChannel<T> {
  constructor(options?: ChannelOptions);
  /** @internal */
  constructor(options: ChannelOptions, platform: Platform);
  constructor(options: ChannelOptions = {}, platform: Platform = nodePlatform(serveOperator)) {
    super(options, platform);
  }
}

/** Most members are never asked, so the code that answers is loaded with the first call. */
function serveOperator(channel: PortableChannel, stream: SealedStream): void {
  import('./operator/serve.ts')
    .then(({ serve }) => serve(channel, stream))
    .catch((err) => {
      channel.logger.error({ err }, 'An operator could not be served');
      stream.reset();
    });
}
