import type { Installed } from '../../protocols/events.ts';
import type { Logger } from '../common/logger.ts';
import { Acquaintances } from './status.ts';
import { type Member, View } from './view.ts';

/** The application's picture of the views that the stack installs. */
export class Views {
  current = View.none;
  members: ReadonlyMap<string, Member> = new Map();
  /** What the stack said of the current view. */
  installed: Installed | undefined;
  /** That of the last primary view. */
  founding: string | undefined;
  stamp = 0;
  readonly acquaintances = new Acquaintances();
  readonly #logger: Logger;

  constructor(logger: Logger) {
    this.#logger = logger;
  }

  /** Returns the id of the founding, if one begins here for this member. To a joiner, a running one is nothing new. */
  install(event: Installed, self: Member): string | undefined {
    const [before, founding] = [this.current, this.founding];
    const view = before.next(event, (id) => (id === self.id ? self : this.members.get(id)));
    this.current = view;
    this.members = new Map(view.members.map((member) => [member.id, member]));
    const verdict = this.acquaintances.meet(view, event.verdict);
    this.installed = { ...event, verdict };

    const fields = { member: self.name, view: view.id, cause: view.cause, primary: view.primary };
    if (before.primary && verdict.type !== 'primary') {
      this.#logger.warn(fields, `${view} is not primary. ${verdict.why} ${verdict.help}`);
    } else this.#logger.info(fields, `View ${view}`);

    if (verdict.type !== 'primary') return undefined;
    this.founding = verdict.configuration.founding.id;
    this.stamp = verdict.configuration.founding.stamp;
    return this.founding !== founding && (verdict.founded || founding !== undefined) ? this.founding : undefined;
  }
}
