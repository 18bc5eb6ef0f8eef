/** @import { News, State } from '../monitor.ts' */
/** @import { Outage } from './verdict.js' */
import { draw } from './dom.js';
import * as sections from './sections.js';
import { timeline } from './timeline.js';
import { badgeOf, findings, outageBanner, top } from './verdict.js';

const POLL_MS = 400;
const GIVE_UP_MS = 10_000;
/** A member gives a sign of life four times a second. */
const STALE_MS = 2500;

/** @type {State} */
let state = { cluster: '', lost: undefined, picture: undefined, events: [] };
let version = 0;
/** When the console last answered, and when it had then last heard from a member. The wall clock counts a sleep too. */
let [answeredAt, currentAt] = [Date.now(), Date.now()];
/** The console refuses this page, or its port is closed. */
let stopped = false;
let polling = false;

async function poll() {
  if (polling) return;
  polling = true;
  const sentAt = Date.now();
  try {
    const response = await fetch(`news?since=${version}`, { signal: AbortSignal.timeout(GIVE_UP_MS) });
    /** @type {News} */
    const news = await response.json();
    ({ version, state = state } = news);
    [answeredAt, currentAt, stopped] = [sentAt, sentAt - news.silentMs, false];
  } catch (error) {
    stopped = !(error instanceof DOMException);
  }
  polling = false;
  render();
}

/** @returns {Outage | undefined} Why the page cannot be believed, if it cannot. */
function outageNow() {
  const since = new Date(currentAt).toLocaleTimeString('en-GB');
  const old = state.picture ? ` What you see is from ${since}, and may be wrong now.` : '';
  if (stopped) {
    const text = `If it was stopped, run \`coterie console\` again, and open the URL that it prints.${old}`;
    return { headline: 'The console has stopped, or is out of reach', text };
  }
  if (Date.now() - answeredAt > STALE_MS) {
    return { headline: 'The console does not answer', text: `Its process may be paused, or the way to it cut.${old}` };
  }
  if (state.lost) return { headline: 'No member answers', text: `${state.lost}.${old}` };
  if (!state.picture || Date.now() - currentAt <= STALE_MS) return undefined;
  return {
    headline: `${state.picture.answeredBy} has fallen silent`,
    text: `It may be paused or blocked. The console looks for another member.${old}`,
  };
}

function render() {
  const { cluster, picture, events } = state;
  const outage = outageNow();
  const badge = badgeOf(picture, outage);
  document.title = `${badge[0]} · ${cluster} · Coterie`;
  document.body.classList.toggle('stale', Boolean(outage));
  draw('top', { cluster, badge, view: picture?.view, answeredBy: picture?.answeredBy }, top);
  draw('outage', outage, outageBanner);
  draw('findings', { cluster, verdict: picture?.verdict, forcible: !outage && Boolean(picture?.forcible) }, findings);
  draw('timeline', events, timeline);
  if (!picture) return;

  const stale = outage && 'The page is out of date';
  const whyNot = stale ?? (picture.primary ? undefined : 'The view is not primary');
  // A member can be drained in any view.
  draw('members', { data: picture.members, absentVoters: picture.absentVoters, whyNot: stale }, sections.members);
  draw('singletons', { data: picture.singletons, whyNot }, sections.singletons);
  draw('crons', { data: picture.crons, whyNot }, sections.crons);
  draw('shards', picture.shards, sections.shards);
  draw('processors', { data: picture.processors, whyNot }, sections.processors);
  draw('messages', { data: picture.processors, whyNot }, sections.messages);
  draw('locks', picture.locks, sections.locks);
  draw('counters', { data: picture.counters, whyNot }, sections.counters);
  draw('maps', picture.maps, sections.maps);
}

/** While a poll hangs, only the passing of time can show that the page is out of date. */
const tick = () => (polling ? render() : poll());

setInterval(tick, POLL_MS);
// A browser slows the timers of a tab that is hidden.
document.addEventListener('visibilitychange', tick);
tick();
