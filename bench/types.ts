// What the parts of the harness hand each other.
import type { Cluster } from './cluster.ts';

/** A sample, a list of samples, or an object from which each of several rows picks its `figure`. */
export type Outcome = number | number[] | Record<string, number>;
export type Trial = (cluster: Cluster) => Promise<Outcome>;

/** A bound on the figure of `of`, divided by the best of `systems` in `row` (this one unless named), or by `value`. */
export interface Target {
  of?: string;
  atMost?: number;
  atLeast?: number;
  against: string;
  systems?: string[];
  row?: string;
  value?: number;
  statistic?: 'median' | 'p99';
}

/** How the trials of one row run. A row may set these differently for one system. */
export interface Setup {
  size: number;
  trial: Trial;
  trials: number;
  figure?: string;
  prepare?: (cluster: Cluster) => Promise<unknown>;
  service?: 'election' | 'rpc' | 'counter';
  /** Where Coterie keeps its state. By default in memory. */
  state?: 'home' | 'voters' | 'database';
  /** Coterie runs on loopback with no setting, also on a test host. */
  oneHost?: boolean;
  multicast?: boolean;
  failureTimeoutMs?: number;
  restMs: number;
  jitterMs: number;
  patienceMs: number;
  warmUp?: boolean;
  /** Each trial gets a cluster of its own, and they all wait at once. */
  sideBySide?: boolean;
  /** The systems need not take turns. */
  together?: boolean;
  /** All systems use large datagrams, on links that carry them; or with a number, datagrams of that size. */
  sameDatagrams?: boolean | number;
  messageBytes?: number;
  inFlight?: number;
  sliceMs?: number;
  /** How much heap the member that is to be killed fills first. */
  ballastMiB?: number;
  nodeFlags?: string[];
}

/** One row of the benchmark. Rows of one `batch` are measured together, and share their trials where they can. */
export interface Scenario extends Setup {
  id: string;
  group: string;
  title: string;
  unit: string;
  batch: string;
  higherIsBetter?: boolean;
  quick: boolean;
  onRequest?: boolean;
  needs?: 'hosts' | 'linux' | 'database';
  systems: Record<string, Partial<Setup>>;
  targets: Target[];
}

export interface Settings {
  onHosts: boolean;
  warmUpMs: number;
  idleMs: number;
  /** How long all members idle before one of them is killed or leaves. */
  settleMs: number;
  soakMs: number;
}

/** One row on one system. */
export interface Plan extends Scenario, Settings {
  system: string;
  datagramBytes: number | undefined;
  database: string | undefined;
  profile: string | undefined;
  verbose: boolean | undefined;
  /** The next batch goes on with this cluster. */
  keepWarm?: boolean | undefined;
}

export interface RunningPlan extends Plan {
  home: string;
  progress(text: string): void;
  attach(details: object): void;
}

export interface SystemResult {
  system: string;
  trials: number;
  median?: number;
  p99?: number;
  samples?: number[];
  failures: string[];
  details?: object | undefined;
}

export interface Judged extends Target {
  ratio?: number;
  verdict: 'met' | 'missed' | 'failed';
}

export interface Row<T = Judged> extends Pick<Scenario, 'id' | 'group' | 'title' | 'unit' | 'higherIsBetter'> {
  results: SystemResult[];
  targets: T[];
}

export interface Result {
  date: string;
  machine: { cpu: string | undefined; cores: number; system: string; node: string; jgroups: string | undefined };
  settings: Settings;
  rows: Row[];
}

/** The command's flags. */
export interface Options {
  quick?: boolean;
  peers?: boolean;
  hosts?: boolean;
  rows?: string[];
  systems?: string[];
  trials?: number;
  warmUpMs?: number;
  datagramBytes: number;
  soakSeconds: number;
  database?: string;
  profile?: string;
  verbose?: boolean;
  json?: boolean;
  save?: string;
  chart?: string;
  from?: string;
  fetch?: boolean;
  list?: boolean;
}
