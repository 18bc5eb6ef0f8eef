/** @import { ClusterEvent } from '../../client/timeline.ts' */
/** @import { Content } from './dom.js' */
/** @import { Tone } from './parts.js' */
import { element } from './dom.js';
import { heading, name, time } from './parts.js';

/**
 * What each cause of a view means, and its colour.
 * @type {Record<Extract<ClusterEvent, { type: 'view' }>['cause'], [string, Tone]>}
 */
const CAUSES = {
  start: ['A member started alone', 'plain'],
  join: ['A member joined', 'good'],
  merge: ['Views merged', 'good'],
  leave: ['A member left', 'plain'],
  crash: ['A process ended', 'bad'],
  timeout: ['A member fell silent', 'warn'],
  split: ['The others went on without this side', 'warn'],
  link: ['Two members could not reach each other', 'warn'],
  refresh: ['The same members agreed anew', 'plain'],
};

/** @type {(event: ClusterEvent) => { tone: Tone, what: Content, detail?: Content }} */
function describe(event) {
  switch (event.type) {
    case 'view': {
      const [title, tone] = CAUSES[event.cause] ?? ['', 'plain'];
      /** @type {(verb: string, names: readonly string[]) => Content} */
      const list = (verb, names) => names.length > 0 && [name(names.join(', ')), ` ${verb} · `];
      const size = `${event.members.length} ${event.members.length === 1 ? 'member' : 'members'}`;
      return {
        tone,
        what: [`View ${event.id} `, element('span', { class: `chip ${tone}`, title }, event.cause)],
        detail: [list('joined', event.joined), list('gone', event.left), size, !event.primary && ' · not primary'],
      };
    }
    case 'provider': {
      const { primaryProvider, kind, token } = event;
      const where =
        primaryProvider === null
          ? ' does not run in this view'
          : [kind === 'election' ? ' is led by ' : ' runs on ', name(primaryProvider)];
      return { tone: 'accent', what: [name(event.name), where], detail: [kind, token && ` · token ${token}`] };
    }
    case 'finding': {
      const what = [name(event.name), `: ${event.check}`];
      if (event.cleared) return { tone: 'good', what: [what, ' is over'] };
      return { tone: event.level === 'problem' ? 'bad' : 'warn', what, detail: name(event.message) };
    }
    case 'primary':
      return event.primary ? { tone: 'good', what: 'Primary' } : { tone: 'bad', what: 'No leader', detail: event.why };
    case 'no-answer':
      return { tone: 'bad', what: 'No member answers' };
  }
}

/** @param {readonly ClusterEvent[]} events */
export function timeline(events) {
  const items = events.toReversed().map((event) => {
    const { tone, what, detail } = describe(event);
    const parts = [element('div', {}, what), time(event.time), element('div', { class: 'detail' }, detail)];
    return element('li', { class: tone }, parts);
  });
  return [heading('Timeline'), items[0] ? element('ol', {}, items) : element('p', { class: 'empty' }, 'Nothing yet.')];
}
