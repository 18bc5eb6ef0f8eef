// What `npm run model` checks. coterie.pml explains the parameters.

const log = { WRITE: 1, GAPS: 1 };
const leases = { RENEW: 1 };
const all = { WRITE: 1, RENEW: 1, GAPS: 1, LAG: 1, RESTART: 1 };
const IN_MEMORY = ['COUNT', 'SEEDS', 'ARBITER', 'HOST'];

/** Every behaviour within these bounds must keep every invariant. CI checks the `quick` ones. */
export const BOUNDS = [
  ...['COUNT', 'SEEDS', 'HOST'].map((SETTING) => ({
    quick: true,
    SETTING,
    BALLOTS: 2,
    ENDS: 1,
    RESTART: 1,
    ...leases,
  })),
  ...['COUNT', 'ARBITER'].map((SETTING) => ({ quick: true, SETTING, BALLOTS: 2, ENDS: 1, LAG: 1, ...log })),
  { quick: true, SETTING: 'VOTERS', BALLOTS: 2, ...all },
  ...IN_MEMORY.map((SETTING) => ({ SETTING, BALLOTS: 2, ENDS: 1, ...all })),
  ...IN_MEMORY.map((SETTING) => ({ SETTING, BALLOTS: 2, ENDS: 2, LAG: 1, ...log, ...leases })),
  ...['COUNT', 'SEEDS', 'ARBITER'].map((SETTING) => ({ SETTING, BALLOTS: 3, ENDS: 1, ...log })),
  ...IN_MEMORY.map((SETTING) => ({ SETTING, BALLOTS: 3, ENDS: 1, ...leases })),
  ...['COUNT', 'SEEDS'].map((SETTING) => ({ SETTING, BALLOTS: 3, RESTART: 1, ...leases })),
  { SETTING: 'VOTERS', BALLOTS: 3, RESTART: 1, ...log },
  { SETTING: 'VOTERS', BALLOTS: 3, RESTART: 1, ...leases },
  ...['COUNT', 'SEEDS', 'ARBITER'].map((SETTING) => ({ SETTING, HOSTS: 4, BALLOTS: 2, ENDS: 1, LAG: 1, ...log })),
  ...['COUNT', 'SEEDS', 'ARBITER'].map((SETTING) => ({ SETTING, HOSTS: 4, BALLOTS: 2, ENDS: 1, ...leases })),
  { SETTING: 'VOTERS', HOSTS: 4, BALLOTS: 2, RESTART: 1, ...log, ...leases },
];

/** Without each of these rules, the checker must find a violation within these bounds. */
export const MUTATIONS = {
  LOG_OF_INSTALLED: { SETTING: 'ARBITER', BALLOTS: 3, ENDS: 1, ...log },
  DIGESTS: { SETTING: 'SEEDS', BALLOTS: 3, ENDS: 1, WRITE: 1 },
  ATTEMPTS: { SETTING: 'ARBITER', BALLOTS: 2 },
  FAREWELL: { SETTING: 'ARBITER', BALLOTS: 2, ENDS: 1 },
  KEEP_HIGHER: { SETTING: 'ARBITER', BALLOTS: 2, ENDS: 1 },
  WITNESS_LEASE: { SETTING: 'ARBITER', BALLOTS: 2, ENDS: 1 },
  LEASE_WAIT: { SETTING: 'COUNT', BALLOTS: 1, ...leases },
  TAKE_OVER_BACKING: { SETTING: 'SEEDS', BALLOTS: 2, ENDS: 2, ...leases },
  ABANDON: { SETTING: 'COUNT', BALLOTS: 1, ...leases },
  YIELD: { SETTING: 'COUNT', BALLOTS: 1, RESTART: 1, ...leases },
  ALL_VOTERS_COMMIT: { SETTING: 'COUNT', BALLOTS: 1, WRITE: 1 },
  LONGEST_LOG: { SETTING: 'VOTERS', BALLOTS: 1, WRITE: 1 },
  MAJORITY_COMMITS: { SETTING: 'VOTERS', BALLOTS: 1, WRITE: 1 },
  FREEZE: { SETTING: 'COUNT', BALLOTS: 1, WRITE: 1 },
  VOTER_PRESENT: { SETTING: 'SEEDS', BALLOTS: 2, ENDS: 2, LAG: 1, WRITE: 1 },
  OLDEST_BREAKS_TIE: { SETTING: 'ARBITER', BALLOTS: 2, ENDS: 1 },
  SETTLING: { SETTING: 'COUNT', BALLOTS: 1, RESTART: 1, ...leases },
  DNS_IS_NO_PROOF: { SETTING: 'SEEDS', BALLOTS: 1, ...leases },
  STANDBY: { SETTING: 'COUNT', BALLOTS: 2 },
  BACK_AT_START: { SETTING: 'VOTERS', BALLOTS: 1, RESTART: 1, ...leases },
  DISK_IDENTITY: { SETTING: 'VOTERS', BALLOTS: 1, RESTART: 1, WRITE: 1 },
  ARBITER_WAIT: { SETTING: 'ARBITER', BALLOTS: 1, ...leases },
  HOLDER_RENEWS: { SETTING: 'ARBITER', BALLOTS: 1, ...leases },
  FENCE: { SETTING: 'ARBITER', BALLOTS: 1, WRITE: 1 },
  STORE_BEFORE_ACK: { SETTING: 'ARBITER', BALLOTS: 1, WRITE: 1 },
};
