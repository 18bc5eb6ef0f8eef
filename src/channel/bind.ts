// Replicas that each sat alone on loopback would each be leader, so where there may be replicas it is no default.
import { inspect } from 'node:util';
import { invalid } from '../common/options.ts';
import { FIELDS, refuseMangled } from './fields.ts';
import type { Environment } from './options.ts';

/** One host needs none of these, so they are signs of several. */
const NETWORK_VARIABLES = ['COTERIE_SECRET', 'COTERIE_PORT', 'COTERIE_MULTICAST', 'COTERIE_ADVERTISE'];

/** `bind` is what the option or its variable says. */
export function bindOf(bind: string | undefined, environment: Environment, isContainerMain?: () => boolean): string {
  const fromEnvironment = FIELDS.bind.read(environment.COTERIE_BIND) ?? environment.COTERIE_BIND?.trim();
  if (fromEnvironment && fromEnvironment !== bind) {
    throw invalid(`The option bind is ${inspect(bind)}, but COTERIE_BIND is ${inspect(fromEnvironment)}. Set only one`);
  }
  if (bind !== undefined) return bind;
  const sign = signOfReplicas(environment, isContainerMain);
  if (sign === undefined) return 'loopback';
  throw invalid(
    `${sign}, the option bind (or COTERIE_BIND) must be stated: ` +
      "'loopback' if all members run on this one host, or else the interface, address or range on which they meet",
  );
}

function signOfReplicas(environment: Environment, isContainerMain: (() => boolean) | undefined): string | undefined {
  refuseMangled(environment, /NODE_ENV/);
  const mode = environment.NODE_ENV?.trim().toLowerCase();
  if (mode === 'production') return 'With NODE_ENV=production';
  if (environment.KUBERNETES_SERVICE_HOST) return 'Under Kubernetes';
  const variable = NETWORK_VARIABLES.find((name) => environment[name]?.trim());
  if (variable) return `With ${variable} set`;
  const developing = mode === 'development' || mode === 'test' || environment.npm_lifecycle_event?.includes('test');
  return !developing && isContainerMain?.() ? "In a container's main process" : undefined;
}
