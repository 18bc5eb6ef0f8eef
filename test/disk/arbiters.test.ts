import { describe } from 'vitest';
import { openHomeState } from '../../src/node/home-state.ts';
import { SimulatedArbiter } from '../../src/testing/arbiter.ts';
import { arbiterSuite, storageSuite } from '../support/arbiter-suite.ts';
import { temporaryFolder } from '../support/processes.ts';

const PLACES = {
  'the home folder'() {
    const home = temporaryFolder();
    return (cluster) => openHomeState(home, cluster, () => {});
  },
  'the simulator'() {
    const arbiters = new Map();
    return (cluster) => {
      if (!arbiters.has(cluster)) arbiters.set(cluster, new SimulatedArbiter(cluster));
      return arbiters.get(cluster).connect((effect, reply) => setImmediate(() => reply(null, effect())));
    };
  },
};

describe.each(Object.entries(PLACES))('%s', (_, place) => {
  arbiterSuite(place);
  storageSuite(place);
});
