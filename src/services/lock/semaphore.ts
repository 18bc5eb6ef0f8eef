import { invalid, isWhole, refuseUnknown } from '../../common/options.ts';
import type { AnyChannel } from '../service.ts';
import { Permits } from './permits.ts';

/** The options of a `Semaphore`. */
export interface SemaphoreOptions {
  /** How many callers may hold it at once, in the whole cluster. If they differ, none sees more than it stated. */
  permits: number;
}

/** Lets a few callers in the cluster work at once, first come, first served. */
export class Semaphore extends Permits {
  constructor(channel: AnyChannel, name: string, options: SemaphoreOptions) {
    refuseUnknown('A semaphore', options ?? {}, ['permits']);
    if (!isWhole(options?.permits, 1)) throw invalid('A semaphore needs permits: a whole number, 1 or more');
    super(channel, 'semaphore', name, options.permits);
  }
}
