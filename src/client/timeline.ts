import type { PastView } from '../channel/operator.ts';
import type { Finding } from '../operator/findings/finding.ts';
import type { Update } from '../operator/follow.ts';

type Happening =
  | ({ type: 'view' } & Omit<PastView, 'atMs'>)
  | { type: 'primary'; primary: boolean; why: string | undefined }
  | { type: 'provider'; kind: string; name: string; primaryProvider: string | null; token: number | undefined }
  | ({ type: 'finding'; cleared: boolean } & Finding)
  | { type: 'no-answer'; message: string };

export type ClusterEvent = Happening & { time: string };

const at = (atMs: number, happening: Happening): ClusterEvent => ({ time: new Date(atMs).toISOString(), ...happening });

/** Tells what is new in each update. They may come from one member after another, and nothing is told twice. */
export class Timeline {
  #view: PastView | undefined;
  #primary = true;
  #terms = new Map<string, Extract<Happening, { type: 'provider' }>>();
  #findings = new Map<string, Finding>();
  #answering = true;

  eventsOf({ report, views }: Update): ClusterEvent[] {
    const now = Date.now();
    const fresh = this.#newOf(views);
    const events = fresh.map(({ atMs, ...view }) => at(atMs, { type: 'view', ...view }));
    const { primary, why } = report;
    if (primary !== this.#primary || !this.#answering) {
      events.push(at(fresh.at(-1)?.atMs ?? now, { type: 'primary', primary, why }));
    }
    this.#primary = primary;
    this.#answering = true;

    const before = this.#terms;
    this.#terms = new Map();
    for (const { kind, name, primaryProvider, token } of report.singletons) {
      const key = `${kind}/${name}`;
      const term = { type: 'provider', kind, name, primaryProvider, token } as const;
      if (token !== before.get(key)?.token) events.push(at(now, term));
      this.#terms.set(key, term);
    }
    for (const [key, term] of before) {
      if (this.#terms.has(key) || term.token === undefined) continue;
      events.push(at(now, { ...term, primaryProvider: null, token: undefined }));
    }
    // Without a lease the member knows nothing of the services, which is not to say that they are well.
    if (primary) events.push(...this.#changesTo(report.findings).map((change) => at(now, change)));
    return events.sort((a, b) => a.time.localeCompare(b.time));
  }

  lost({ message }: Error): ClusterEvent[] {
    const news = this.#answering;
    this.#answering = false;
    return news ? [at(Date.now(), { type: 'no-answer', message })] : [];
  }

  #changesTo(findings: readonly Finding[]): Happening[] {
    const before = this.#findings;
    const after = new Map(findings.map((one) => [JSON.stringify([one.check, one.level, one.kind, one.name]), one]));
    this.#findings = after;
    const only = (these: typeof after, those: typeof after, cleared: boolean) =>
      [...these].flatMap(([key, finding]) => (those.has(key) ? [] : { type: 'finding' as const, cleared, ...finding }));
    return [...only(before, after, true), ...only(after, before, false)];
  }

  #newOf(views: readonly PastView[]): readonly PastView[] {
    const last = this.#view;
    this.#view = views.at(-1) ?? last;
    if (!last) return views;
    const known = views.findIndex(({ id, members }) => id === last.id && `${members}` === `${last.members}`);
    if (known >= 0) return views.slice(known + 1);
    // This member never had that view, and its ids may even be lower.
    return views.filter((view) => view.id > last.id || view === this.#view);
  }
}
