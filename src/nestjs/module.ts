import { inspect } from 'node:util';
import { type DynamicModule, type FactoryProvider, Logger, type ModuleMetadata } from '@nestjs/common';
import { DiscoveryModule, DiscoveryService, MetadataScanner } from '@nestjs/core';
import type { ChannelOptions } from '../channel/options.ts';
import type { Logger as ChannelLogger } from '../common/logger.ts';
import { A_NAME, readName } from '../common/names.ts';
import { invalid } from '../common/options.ts';
import { Channel } from '../node-channel.ts';
import { ClusterJobs, type JobOptions } from './jobs.ts';

/** The options of the channel, and these. */
export interface CoterieModuleOptions extends ChannelOptions {
  /** The name of the cluster. */
  cluster: string;
  /** Options for single jobs, by name. `false` leaves a job to Nest, so that it runs on every replica. */
  jobs?: JobOptions | undefined;
}

/** How `forRootAsync` gets its options, as for any Nest module. */
export interface CoterieModuleAsyncOptions
  extends Pick<ModuleMetadata, 'imports'>,
    Pick<FactoryProvider<CoterieModuleOptions>, 'inject' | 'useFactory'> {}

const OPTIONS = Symbol('CoterieModuleOptions');

/** Makes each `@Cron()` method run once in the cluster. All modules can inject `Channel` and `ClusterJobs`. */
// biome-ignore lint/complexity/noStaticOnlyClass: Nest identifies a module by its class
export class CoterieModule {
  /** The channel connects as the application starts, and closes as it shuts down. */
  static forRoot(options: CoterieModuleOptions): DynamicModule {
    return CoterieModule.forRootAsync({ useFactory: () => options });
  }

  /** As `forRoot`, with options that come from other providers. */
  static forRootAsync({ imports = [], inject = [], useFactory }: CoterieModuleAsyncOptions): DynamicModule {
    return {
      module: CoterieModule,
      // Nest starts a global module before the others, and shuts it down after them.
      global: true,
      imports: [DiscoveryModule, ...imports],
      providers: [
        { provide: OPTIONS, inject, useFactory },
        { provide: Channel, inject: [OPTIONS], useFactory: channelFor },
        {
          provide: ClusterJobs,
          inject: [Channel, OPTIONS, DiscoveryService, MetadataScanner],
          useFactory: (channel, { jobs = {} }, discovery, scanner) =>
            new ClusterJobs(channel, jobs, discovery, scanner),
        },
        {
          provide: Symbol('CoterieConnection'),
          inject: [Channel, OPTIONS],
          useFactory: (channel: Channel, { cluster }: CoterieModuleOptions) => ({
            onModuleInit: () => channel.connect(cluster),
            onApplicationShutdown: () => channel.close(),
          }),
        },
      ],
      exports: [Channel, ClusterJobs],
    };
  }
}

function channelFor(given: CoterieModuleOptions): Channel {
  if (readName(given?.cluster) === undefined) throw invalid(`CoterieModule needs the option cluster: ${A_NAME}`);
  const { cluster, jobs, ...options } = given;
  return new Channel({ ...options, logger: options.logger ?? nestLogger() });
}

/** Writes to the application's log. The channel's debug lines are for its own developers, and Nest shows all levels. */
function nestLogger(): ChannelLogger {
  const logger = new Logger('Coterie');
  return {
    debug() {},
    info: (_, message) => logger.log(message),
    warn: (_, message) => logger.warn(message),
    error({ err }: { err?: unknown }, message) {
      if (err === undefined) logger.error(message);
      else logger.error(message, inspect(err));
    },
  };
}
