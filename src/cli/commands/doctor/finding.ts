/** One thing that was checked: what was found, how grave it is, and what to do. */
export interface Finding {
  /**
   * A stable word for scripts. Those of `coterie status` are in docs/troubleshooting.md, and `doctor` adds:
   * - `interfaces`, `bind`, `settings`: the interfaces, the one in use, and a bad option or unknown variable.
   * - `buffer`: whether a small receive buffer slows bursts.
   * - `multicast`, `arbiter`: whether multicast works; whether the database or API server answers.
   * - `seeds`, `absent`, `unreachable`: an address that does not resolve, has no listener, or cannot be reached.
   * - `secret`, `cluster`, `version`: who has another secret, cluster name or packet format.
   * - `member`, `tcp`, `udp`, `paused`: who answers, has one protocol blocked, or accepts calls and says nothing.
   * - `path`, `delay`: a path that drops large packets, or is too slow for leases.
   * - `proxy`, `advertise`: who is behind a proxy or NAT; who gives an address that does not reach it.
   * - `nobody`, `more`: that no member answers; that there are more findings than are shown.
   */
  readonly check: string;
  readonly level: 'ok' | 'warning' | 'problem';
  readonly message: string;
  /** What to do. */
  readonly help?: string | undefined;
}

const at =
  (level: Finding['level']) =>
  (check: string, message: string, help?: string): Finding => ({ check, level, message, help });

/** All is well here. */
export const ok = at('ok');
/** It works, but worse than it could. */
export const warning = at('warning');
/** It does not work. */
export const problem = at('problem');
