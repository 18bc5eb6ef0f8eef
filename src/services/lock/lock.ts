import type { AnyChannel } from '../service.ts';
import { Permits } from './permits.ts';

/** A lock across the cluster, first come, first served. */
export class Lock extends Permits {
  constructor(channel: AnyChannel, name: string) {
    super(channel, 'lock', name, 1);
  }
}
