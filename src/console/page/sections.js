import { addTo, forcePrimary, resign, resize, setPolicy, settleFailed, toggle } from './actions.js';
import { button, chip, element, heading, name, table } from './dom.js';

const title = (text) => element('strong', name(text));
const faint = (...contents) => element('span.faint', ...contents);
const code = (text) => element('code', text);
const chips = (...contents) => element('div.chips', ...contents);
const buttons = (...contents) => element('div.actions', ...contents);
const more = ({ items, total }) => total > items.length && element('p.empty', `And ${total - items.length} more.`);

export function top({ cluster, state, view, answeredBy }) {
  const tone = { Primary: 'good', Connecting: 'plain' }[state] ?? 'bad';
  return [
    element('img', { src: 'icon.svg', alt: '' }),
    element('h1', faint('Coterie / '), name(cluster)),
    element(`span.chip.state.${tone}`, state),
    answeredBy && element('span.source', `View ${view}, as `, name(answeredBy), ' sees it'),
  ];
}

export function banners({ outage, why, help, otherViews, force }) {
  const banner = (tone, headline, text, action) =>
    element(`div.banner.${tone}`, element('div', element('strong', headline), element('p', text)), action);
  if (outage) return banner('bad', ...outage);
  const others = otherViews.map(({ members, primary }) => [
    '[',
    name(members.join(', ')),
    primary ? '] (primary) ' : '] ',
  ]);
  return [
    why &&
      banner(
        'bad',
        'The cluster is not primary',
        `${why} ${help}`,
        force && button('Force primary…', () => forcePrimary(force)),
      ),
    others.length > 0 && banner('warn', 'The cluster is split', ['Other views answer too: ', others]),
  ];
}

export function members({ members, voters = [] }) {
  const rows = members.map((member, index) => [
    element('span.rank', index + 1),
    chips(
      title(member.name),
      index === 0 && chip('coordinator', 'accent'),
      voters.some(({ name, voting }) => voting && name === member.name) && chip('voter'),
    ),
    code(member.address),
    chips(member.roles.map((role) => chip(role))),
    faint(
      name(
        Object.entries(member.meta)
          .map(([key, value]) => `${key}=${value}`)
          .join(', '),
      ),
    ),
  ]);
  const absent = voters.filter(({ voting }) => !voting).map(({ name }) => name);
  return [
    heading('Members', members.length),
    table(['#', 'Name', 'Address', 'Roles', 'Meta'], rows, 'None yet.'),
    absent.length > 0 && element('p.empty', 'Voters that do not vote now: ', name(absent.join(', '))),
  ];
}

export function singletons({ singletons, locked }) {
  const rows = singletons.map((singleton) => [
    [title(singleton.name), singleton.kind !== 'singleton' && faint(`\u00a0\u00a0${singleton.kind}`)],
    singleton.primaryProvider === null ? faint(singleton.why) : chip(singleton.primaryProvider, 'good'),
    chips(singleton.providers.map((provider) => chip(provider))),
    element('div.policy', name(singleton.policyText)),
    buttons(
      button('Policy…', () => setPolicy(singleton), locked),
      button('Resign…', () => resign(singleton), locked || singleton.primaryProvider === null),
    ),
  ]);
  return [
    heading('Singletons', rows.length),
    table(['Name', 'Runs on', 'Providers', 'Policy', ''], rows, 'No member provides one.'),
  ];
}

export function processors({ processors, locked }) {
  const rows = processors.map((processor) => {
    const { active, tasks, workers, failed, retrying, faults } = processor;
    const troubles = [...failed, ...retrying, ...faults].slice(0, 3);
    return [
      [
        title(processor.name),
        troubles.map(({ member, error }) => element('p.trouble', name(member), ': ', name(error))),
      ],
      failed.length > 0 ? chip('failed', 'bad') : active ? chip('active', 'good') : chip('deactivated', 'warn'),
      code(tasks),
      chips(
        workers.map((worker) =>
          element(`span.chip.${worker.tasks > 0 ? 'good' : 'plain'}`, name(worker.name), ` × ${worker.tasks}`),
        ),
      ),
      buttons(
        failed.length > 0 && button('Failed…', () => settleFailed(processor), locked),
        button('Tasks…', () => resize(processor), locked),
        button(active ? 'Deactivate…' : 'Activate…', () => toggle(processor), locked),
      ),
    ];
  });
  return (
    rows.length > 0 && [heading('Processors', rows.length), table(['Name', 'State', 'Tasks', 'Workers', ''], rows)]
  );
}

export function counters({ counters, locked }) {
  const rows = counters.items.map((counter) => [
    title(counter.name),
    code(counter.value.toLocaleString('en')),
    buttons(button('Add…', () => addTo(counter), locked)),
  ]);
  return [
    heading('Counters', counters.total),
    table(['Name', 'Value', ''], rows, 'None has been written.'),
    more(counters),
  ];
}

export function locks({ locks, locked }) {
  const rows = locks.items.map(({ name, holder, waiting }) => [title(name), chip(holder, 'good'), code(waiting)]);
  return [
    heading('Locks', locks.total),
    table(['Name', 'Held by', 'Waiting'], rows, locked ? 'Only a primary view can tell.' : 'None is held.'),
    more(locks),
  ];
}
