/** One thing that was checked: what was found, how grave it is, and what to do. */
export interface Finding {
  /** A stable word for scripts. docs/troubleshooting.md lists them. */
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
