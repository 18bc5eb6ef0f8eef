import { element, heading, name } from './dom.js';

/** What each cause of a view means, and its colour. */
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

function describe(event) {
  switch (event.type) {
    case 'view': {
      const [title, tone] = CAUSES[event.cause] ?? ['', 'plain'];
      const list = (verb, names) => names.length > 0 && [name(names.join(', ')), ` ${verb} · `];
      const size = `${event.members.length} ${event.members.length === 1 ? 'member' : 'members'}`;
      return {
        tone,
        what: [`View ${event.id} `, element(`span.chip.${tone}`, { title }, event.cause)],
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
    case 'primary':
      return event.primary
        ? { tone: 'good', what: 'Primary' }
        : { tone: 'bad', what: 'Not primary', detail: event.why };
    default:
      return { tone: 'bad', what: 'No member answers' };
  }
}

export function timeline(events) {
  const items = events.toReversed().map((event) => {
    const { tone, what, detail } = describe(event);
    const date = new Date(event.time);
    const time = element(
      'time',
      { dateTime: event.time, title: date.toLocaleString() },
      date.toLocaleTimeString('en-GB'),
    );
    return element(`li.${tone}`, element('div.what', what), time, element('div.detail', detail));
  });
  return [heading('Timeline'), items.length > 0 ? element('ol', items) : element('p.empty', 'Nothing yet.')];
}
