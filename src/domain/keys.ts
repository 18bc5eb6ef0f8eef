/**
 * The domain's entries in the registry. They have format 2. Format 1 has no history, and its `config` is only
 * `{ format, revision, text }`: it is read with the other fields null, and the next change writes format 2.
 */
export const KEYS = {
  all: 'domain/',
  /** `{ format, revision, text, atMs, master, cause, restores }`, with the configuration as JSON text. */
  config: 'domain/config',
  /** `{ holder }`, owned by the master. Its version is the term's token, and a condition of every change. */
  seat: 'domain/seat',
  /** As `config`, for an earlier revision. */
  history: (revision: number | '') => `domain/history/${revision}`,
  /** What a host says of itself. It goes with its member. */
  host: (id: string) => `domain/hosts/${id}`,
  /** `{ size }`, for each piece that the candidates keep. */
  content: (hash: string) => `domain/content/${hash}`,
  /** The revision that the `electFirst` file with this hash became. */
  pushed: (fingerprint: string) => `domain/pushed/${fingerprint}`,
};
