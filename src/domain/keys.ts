/** The domain's entries in the registry. docs/formats.md has their values. */
export const KEYS = {
  all: 'domain/',
  config: 'domain/config',
  seat: 'domain/seat',
  history: (revision: number | '') => `domain/history/${revision}`,
  host: (id: string) => `domain/hosts/${id}`,
  content: (hash: string) => `domain/content/${hash}`,
  pushed: (fingerprint: string) => `domain/pushed/${fingerprint}`,
};
