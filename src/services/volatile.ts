// Nothing starts over silently: a service whose state must last says in the code when it need not.
import { VOLATILE } from '../channel/operations.ts';
import type { CallOptions } from '../channel/registry.ts';
import { invalid } from '../common/options.ts';
import { type WaitOptions, waitOf } from '../common/wait.ts';
import type { AnyChannel } from './service.ts';

/** The options of a `Counter` or a `ReplicatedMap`. */
export interface VolatileOptions {
  /**
   * Accepts that it may start over, or lose its last writes, when every member has stopped. Required where the cluster
   * keeps no state. Elsewhere its calls do not wait for the home folder or the database.
   */
  volatile?: boolean | undefined;
}

/** Reads the option `volatile`. */
export function isVolatile({ volatile = false }: VolatileOptions): boolean {
  if (typeof volatile !== 'boolean') throw invalid('The option volatile takes true or false');
  return volatile;
}

/** As `isVolatile`, and throws if it is needed and missing. `loss` says what a full stop would do. */
export function readVolatile(channel: AnyChannel, options: VolatileOptions, loss: string): boolean {
  const volatile = isVolatile(options);
  if (channel.durable || volatile) return volatile;
  throw invalid(
    `This cluster keeps no state, so ${loss} when all members stop. To keep state, give the channel database, ` +
      'or voters and dataDir, in place of quorum. To accept the loss, pass { volatile: true }',
  );
}

/** A caller's options, as those of a call to the registry. */
export function callOptions(volatile: boolean, options: WaitOptions | undefined): CallOptions | undefined {
  if (options === undefined) return volatile ? VOLATILE : undefined;
  return { ...waitOf(options), volatile };
}
