// One function for each table. `whyNot` says why no action can be taken now, if none can.
/** @import { Picture } from '../picture.ts' */
/** @import { Tone } from './parts.js' */
import * as actions from './actions.js';
import { element } from './dom.js';
import { button, buttons, chip, chips, code, errorText, faint, name, section, time, title } from './parts.js';

/**
 * @template {keyof Picture} Part
 * @typedef {{ data: Picture[Part], whyNot: string | undefined }} Shown
 */

const MAX_ELECTIONS = 3;

/**
 * Any other state is a trouble.
 * @type {Record<string, Tone>}
 */
const TONES = {
  active: 'good',
  running: 'good',
  idle: 'plain',
  unknown: 'plain',
  moving: 'plain',
  gone: 'warn',
  paused: 'warn',
  retrying: 'warn',
  deactivated: 'warn',
};

/** @param {string} state */
const stateChip = (state) => chip(state, TONES[state] ?? 'bad');

/** @param {readonly string[]} names */
const plainChips = (names) => chips(names.map((text) => chip(text)));

/** @param {Shown<'members'> & { absentVoters: string[] }} shown */
export function members({ data, absentVoters, whyNot }) {
  const rows = data.map((member, index) => {
    const { leads } = member;
    const meta = Object.entries(member.meta).map(([key, value]) => `${key}=${value}`);
    const marks = [
      leads.slice(0, MAX_ELECTIONS).map((one) => chip(one === 'default' ? 'leader' : `leader of ${one}`, 'accent')),
      leads.length > MAX_ELECTIONS && chip(`and ${leads.length - MAX_ELECTIONS} more`, 'accent'),
      member.isMaster && chip('domain master', 'accent'),
      index === 0 && chip('coordinator'),
      member.isVoter && chip('voter'),
      member.isBlocked && chip('blocked', 'warn'),
      member.drain && chip(member.drain, 'warn'),
    ];
    const drain = button(member.drain ? 'Undrain…' : 'Drain…', () => actions.drain(member), {
      subject: member.name,
      whyNot,
    });
    return {
      key: member.id,
      cells: [
        chips(title(member.name), marks),
        code(member.address),
        member.roles.length > 0 && plainChips(member.roles),
        meta.length > 0 && faint(name(meta.join(', '))),
        buttons(drain),
      ],
    };
  });
  const absent = absentVoters.join(', ');
  return [
    section('Members', ['Name, oldest first', 'Address', 'Roles', 'Meta', ''], rows),
    absent && element('p', { class: 'empty' }, 'Voters that are missing: ', name(absent)),
  ];
}

/** @param {Shown<'singletons'>} shown */
export function singletons({ data, whyNot }) {
  const rows = data.items.map((singleton) => {
    const { name: subject, kind, state, primaryProvider, why } = singleton;
    const calm = state === 'unknown' || state === 'changing-hands';
    const idle = primaryProvider === null ? 'It runs nowhere' : undefined;
    return {
      key: `${kind} ${subject}`,
      cells: [
        chips(title(subject), kind !== 'singleton' && faint(kind)),
        primaryProvider !== null ? chip(primaryProvider, 'good') : calm ? faint(why) : errorText(`Nowhere: ${why}`),
        plainChips(singleton.providers),
        element('div', { class: 'small' }, name(singleton.policyText)),
        buttons(
          button('Policy…', () => actions.setPolicy(singleton), { subject, whyNot }),
          button('Quorum…', () => actions.setQuorum(singleton), { subject, whyNot }),
          button('Resign…', () => actions.resign(singleton), { subject, whyNot: whyNot ?? idle }),
        ),
      ],
    };
  });
  return section('Singletons', ['Name', 'Runs on', 'Providers', 'Policy', ''], rows, data.total);
}

/** @param {Shown<'crons'>} shown */
export function crons({ data, whyNot }) {
  const rows = data.items.map((job) => {
    const { name: subject, pattern = '', timezone, primaryProvider, lastSuccessAt, nextRun } = job;
    /** @type {(label: string, word: Parameters<typeof actions.operateCron>[1], objection?: string) => HTMLElement} */
    const offer = (label, word, objection) =>
      button(label, () => actions.operateCron(job, word), { subject, whyNot: whyNot ?? objection });
    return {
      key: subject,
      cells: [
        [title(subject), element('div', { class: 'small faint', title: timezone }, pattern)],
        stateChip(job.state),
        primaryProvider === null ? faint(job.why) : chip(primaryProvider, 'good'),
        lastSuccessAt && time(lastSuccessAt),
        nextRun && time(nextRun),
        buttons(
          button('History…', () => actions.showHistory(job), { subject, whyNot }),
          offer('Run…', 'run', job.whyNot.run),
          job.paused ? offer('Resume…', 'resume') : offer('Pause…', 'pause'),
          job.whyNot.remove ? offer('Abort…', 'abort', job.whyNot.abort) : offer('Remove…', 'remove'),
        ),
      ],
    };
  });
  return section('Cron jobs', ['Name', 'State', 'Runs on', 'Last success', 'Next run', ''], rows, data.total);
}

/** @param {Picture['shards']} data */
export function shards(data) {
  const rows = data.map(({ name, state, owned, count, spread }) => ({
    key: name,
    cells: [title(name), stateChip(state), code(`${owned} of ${count}`), plainChips(spread)],
  }));
  return section('Shards', ['Name', 'State', 'Owned', 'Spread'], rows);
}

/** @param {Shown<'processors'>} shown */
export function processors({ data, whyNot }) {
  const rows = data.map((processor) => {
    const { name: subject, active, workers, depth, deadLetters, outcomes } = processor;
    return {
      key: subject,
      cells: [
        [title(subject), outcomes.map((outcome) => element('p', { class: 'small faint' }, 'Retry: ', name(outcome)))],
        stateChip(processor.condition),
        chips(workers.map(({ name, tasks }) => chip(`${name} (${tasks})`, tasks > 0 ? 'good' : 'plain'))),
        depth !== undefined && code(depth),
        buttons(
          button('Settings…', () => actions.configure(processor), { subject, whyNot }),
          button(active ? 'Deactivate…' : 'Activate…', () => actions.toggle(processor), { subject, whyNot }),
          Boolean(deadLetters) && button('Dead letters…', () => actions.redrive(processor), { subject, whyNot }),
        ),
      ],
    };
  });
  return section('Processors', ['Name', 'State', 'Tasks', 'Waiting', ''], rows);
}

/** @param {Shown<'processors'>} shown */
export function messages({ data, whyNot }) {
  const rows = data.flatMap((processor) => {
    /** @type {(id: string) => HTMLElement[]} */
    const titleOf = (id) => [title(id), element('div', { class: 'small faint' }, name(processor.name))];
    const failing = [...processor.failed, ...processor.retrying].map((failure) => {
      const { id, state, attempts, retries, member, error } = failure;
      const options = { subject: id, whyNot: whyNot ?? (state === 'failed' ? undefined : `It is ${state}`) };
      return {
        key: `${processor.name} ${id}`,
        cells: [
          titleOf(id),
          stateChip(state === 'failed' && retries > 0 ? 'failed again' : state),
          [faint(`Attempt ${attempts}, on `, name(member)), errorText(error)],
          buttons(
            button('Retry…', () => actions.settle(processor, failure, 'Retry'), options),
            button('Discard…', () => actions.settle(processor, failure, 'Discard'), options),
          ),
        ],
      };
    });
    const hanging = processor.hanging.map(({ id, member, attempt, runningMs }) => ({
      key: `${processor.name} ${id} hangs`,
      cells: [
        titleOf(id),
        stateChip('hanging'),
        faint(`Attempt ${attempt} has run for over ${runningMs / 1000} s on `, name(member)),
        false,
      ],
    }));
    return /** @type {Parameters<typeof section>[2]} */ ([...failing, ...hanging]);
  });
  return section('Messages in trouble', ['Message', 'State', 'Last attempt', ''], rows);
}

/** @param {Picture['locks']} data */
export function locks({ items, total }) {
  const rows = items.map(({ kind, name, held, permits, holders, waiters }) => ({
    key: `${kind} ${name}`,
    cells: [
      chips(title(name), kind !== 'lock' && faint(kind)),
      code(`${held} of ${permits}`),
      chips(holders.map((holder) => chip(holder, 'good'))),
      waiters.length > 0 && plainChips(waiters),
    ],
  }));
  return section('Locks and semaphores', ['Name', 'Permits', 'Held by', 'Waiting'], rows, total);
}

/** @param {Shown<'counters'>} shown */
export function counters({ data, whyNot }) {
  const rows = data.items.map((counter) => {
    const add = button('Add…', () => actions.addTo(counter), { subject: counter.name, whyNot });
    return { key: counter.name, cells: [title(counter.name), code(counter.value), buttons(add)] };
  });
  return section('Counters', ['Name', 'Value', ''], rows, data.total);
}

/** @param {Picture['maps']} data */
export function maps({ items, total }) {
  const rows = items.map(({ name, entries }) => ({ key: name, cells: [title(name), code(entries)] }));
  return section('Maps', ['Name', 'Entries'], rows, total);
}
