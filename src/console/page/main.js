import { draw } from './dom.js';
import * as sections from './sections.js';
import { timeline } from './timeline.js';

const NONE = { items: [], total: 0 };
const STOPPED = ['The console has stopped', 'Run coterie console again, and open the URL that it prints.'];

let latest = { cluster: '' };

function render(connected) {
  const { cluster, lost, report = {}, otherViews = [], counters = NONE, locks = NONE, events = [], risk } = latest;
  const { primary, why, help, view, members = [], voters, singletons = [], processors = [] } = report;
  const outage = connected ? lost && ['No member answers', lost] : STOPPED;
  const state = outage ? 'No answer' : view === undefined ? 'Connecting' : primary ? 'Primary' : 'Not primary';
  const locked = state !== 'Primary';
  const forcible =
    ['minority', 'too-few-members'].includes(report.reason) && !otherViews.some((other) => other.primary);

  document.title = `${cluster}: ${state} · Coterie`;
  document.body.classList.toggle('stale', Boolean(outage));
  draw('top', { cluster, state, view, answeredBy: report.answeredBy?.name }, sections.top);
  draw('banners', { outage, why, help, otherViews, force: forcible && { cluster, risk, members } }, sections.banners);
  draw('members', { members, voters }, sections.members);
  draw('singletons', { singletons, locked }, sections.singletons);
  draw('processors', { processors, locked }, sections.processors);
  draw('counters', { counters, locked }, sections.counters);
  draw('locks', { locks, locked }, sections.locks);
  draw('timeline', events, timeline);
}

const source = new EventSource('events');
source.onmessage = ({ data }) => {
  latest = JSON.parse(data);
  render(true);
};
source.onerror = () => render(false);
