import { Calls } from './calls.ts';
import { Domain } from './domain.ts';
import { Processing } from './processing.ts';
import { Spreading } from './spreading.ts';
import { State } from './state.ts';

/** Half of the random runs use one of these. */
export const EXTRAS = { rpc: Calls, state: State, processor: Processing, shards: Spreading, domain: Domain };
