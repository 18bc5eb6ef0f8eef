// The real servers behind the settings `database` and `kubernetes`. Each cluster gets a database or a namespace of its own.
import { tsImport } from 'tsx/esm/api';
import { GATEWAY_ADDRESS } from '../support/gateway.js';

const support = (name) => tsImport(`../external/support/${name}.ts`, import.meta.url);

/** Each starts a server. Its `prepare` gives what the members of a new cluster are started with. */
export const ARBITERS = {
  async database() {
    const server = await (await support('postgres')).PostgresServer.create();
    const prepare = async () => {
      const database = server.url(await server.createDatabase()).replace('127.0.0.1', GATEWAY_ADDRESS);
      return { options: { database } };
    };
    return { port: server.port, prepare, close: () => server.close() };
  },
  async kubernetes() {
    const { ApiServer, manifest, withAccount } = await support('kubernetes');
    const server = await ApiServer.create();
    const prepare = async () => ({
      options: { quorum: 'kubernetes' },
      env: { KUBERNETES_SERVICE_HOST: GATEWAY_ADDRESS, KUBERNETES_SERVICE_PORT: `${server.port}` },
      wrapper: withAccount(await server.mountAccount(await server.deploy(manifest('kubernetes.yaml')))),
    });
    return { port: server.port, prepare, close: () => server.close() };
  },
};
