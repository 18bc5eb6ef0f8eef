// One dialog for each action. It only gathers the words of the command: the console checks them as the command does.
/** @import { Action } from '../actions.ts' */
/** @import { Picture } from '../picture.ts' */
/** @import { Content } from './dom.js' */
import { notify, openDialog } from './dialog.js';
import { element } from './dom.js';
import { chip, errorText, name, table, time } from './parts.js';
import { send } from './send.js';

/** @typedef {Picture['singletons']['items'][number]} Singleton */
/** @typedef {Picture['crons']['items'][number]} Job */
/** @typedef {Picture['processors'][number]} Processor */

/** How many members can be put in order of preference, unless the policy has more. */
const PREFERENCES = 5;

/** @param {Content[]} contents */
const text = (...contents) => element('p', {}, contents);

/** @type {(label: string, control: HTMLElement) => HTMLElement} */
const labelled = (label, control) => element('label', {}, element('span', {}, label), control);

/**
 * A field for text, even where a number is meant: one for numbers would drop the comma of `1,5` as it is typed.
 * @param {string | number} value
 */
const field = (value) => element('input', { value, required: true, autocomplete: 'off' });

/** @type {(options: [value: string, label: string][], chosen: string) => HTMLSelectElement} */
function select(options, chosen) {
  const items = options.map(([value, label]) => element('option', { value, selected: value === chosen }, label));
  return element('select', {}, items);
}

/** @type {(command: Action['command'], subject: { name: string, kind?: string }, ...words: string[]) => Action} */
const action = (command, { name, kind }, ...words) => ({ command, name, kind, words });

/** @param {Singleton} singleton */
export function resign(singleton) {
  const effect = text('The provider stops and goes to the back of the line, whatever the policy says.');
  openDialog('Hand over', singleton.name, effect, { Resign: () => action('singleton', singleton, 'resign') });
}

/** @param {Singleton} singleton */
export function setPolicy(singleton) {
  const { policy, policyText, providers, overridden } = singleton;
  const { prefer = [] } = policy;
  const rule = select(
    [
      ['prefer', 'By preference, else the oldest'],
      ['position', 'By age'],
      ['random', 'At random'],
    ],
    prefer[0] ? 'prefer' : policy.random ? 'random' : 'position',
  );
  /** @type {[string, string][]} */
  const members = [...new Set([...providers, ...prefer])].map((member) => [
    member,
    providers.includes(member) ? member : `${member} (no provider now)`,
  ]);
  const choices = members
    .slice(0, Math.max(PREFERENCES, prefer.length))
    .map((_, index) => select(index === 0 ? members : [['', 'None'], ...members], prefer[index] ?? ''));
  const position = field(policy.position ?? 0);
  const lists = choices.map((choice, index) => labelled(`Choice ${index + 1}`, choice));
  const byAge = labelled('Position: 0 is the oldest provider, -1 the youngest', position);
  const showRule = () => {
    for (const list of lists) list.hidden = rule.value !== 'prefer';
    byAge.hidden = position.disabled = rule.value !== 'position';
  };
  rule.onchange = showRule;
  showRule();
  const values = () => {
    if (rule.value === 'prefer') return [...new Set(choices.map(({ value }) => value))].filter(Boolean);
    return rule.value === 'position' ? [position.value] : [];
  };
  const now = text('This replaces the present choice, and keeps the quorum. Now: ', name(policyText), '.');
  openDialog('Policy of', singleton.name, [now, labelled('Choose the provider', rule), lists, byAge], {
    'Set policy': () => action('singleton', singleton, rule.value, ...values()),
    ...(overridden && { 'Restore default': () => action('singleton', singleton, 'default') }),
  });
}

/** @param {Singleton} singleton */
export function setQuorum(singleton) {
  const count = field(singleton.quorum);
  openDialog('Quorum of', singleton.name, labelled('It runs only while it has this many providers', count), {
    'Set quorum': () => action('singleton', singleton, 'quorum', count.value),
  });
}

/** @type {Record<'run' | 'pause' | 'resume' | 'abort' | 'remove', [verb: string, effect: string]>} */
const CRON_EFFECTS = {
  run: ['Run', 'It runs once, now or after the run that is under way.'],
  pause: ['Pause', 'Its ticks are skipped until it is resumed. A run that is under way goes on.'],
  resume: ['Resume', 'It runs again from its next tick.'],
  abort: ['Abort', 'The run that is under way is told to end, and is not tried again.'],
  remove: ['Remove', 'Its history and its pause are deleted.'],
};

/** @type {(job: Job, word: keyof typeof CRON_EFFECTS) => void} */
export function operateCron(job, word) {
  const [verb, effect] = CRON_EFFECTS[word];
  const seen = (job.running ?? job.retrying)?.scheduledAt;
  openDialog(verb, job.name, text(effect), { [verb]: () => ({ ...action('cron', job, word), seen }) });
}

/** @param {Job} job */
export async function showHistory(job) {
  const answer = await send(crypto.randomUUID(), action('cron', job));
  if (answer.state !== 'done') return notify({ state: 'refused', message: answer.message });
  const rows = (answer.history ?? [])
    .toReversed()
    .map(({ startedAt, member, attempt, outcome, durationMs, error }) => ({
      key: startedAt,
      cells: [
        time(startedAt),
        name(member),
        attempt,
        durationMs === undefined ? '' : `${durationMs} ms`,
        [chip(outcome, outcome === 'succeeded' ? 'good' : 'bad'), error && errorText(error)],
      ],
    }));
  const columns = ['Started', 'Member', 'Attempt', 'Took', 'Outcome'];
  openDialog('History of', job.name, rows[0] ? table(columns, rows) : text('It has not run yet.'));
}

/** @param {Processor} processor */
export function toggle(processor) {
  const [verb, effect] = processor.active
    ? ['Deactivate', 'Every task ends once its handler has, and messages wait in the store.']
    : ['Activate', 'The tasks start, and any failed message gets a fresh set of attempts.'];
  openDialog(verb, processor.name, text(effect), { [verb]: () => action('processor', processor, verb) });
}

/** @param {Processor} processor */
export function configure(processor) {
  const { tasks, maxAttempts, retryDelayMs, timeoutMs } = processor;
  /** @type {Record<string, string | number>} */
  const values = { tasks, attempts: maxAttempts, 'retry-delay-ms': retryDelayMs, 'timeout-ms': timeoutMs };
  const setting = select(
    [
      ['tasks', 'Tasks in the whole cluster'],
      ['attempts', 'Attempts for each message'],
      ['retry-delay-ms', 'Delay between attempts, in ms'],
      ['timeout-ms', 'Time for each attempt, in ms'],
    ],
    'tasks',
  );
  const value = field(tasks);
  setting.onchange = () => {
    value.value = String(values[setting.value]);
  };
  const note = text('Only one task keeps messages in order. Attempts and their time may be "unlimited".');
  openDialog('Settings of', processor.name, [note, labelled('Setting', setting), labelled('Value', value)], {
    Set: () => action('processor', processor, setting.value, value.value),
    'Restore default': () => action('processor', processor, setting.value, 'default'),
  });
}

/** @param {Processor} processor */
export function redrive(processor) {
  openDialog('Dead letters of', processor.name, text('Each goes to the back of the queue.'), {
    'Send round again': () => action('processor', processor, 'redrive'),
  });
}

/** @type {(processor: Processor, failure: Processor['failed'][number], verb: 'Retry' | 'Discard') => void} */
export function settle(processor, { id, error }, verb) {
  const effect = verb === 'Retry' ? 'gets a fresh set of attempts.' : 'is removed from the store for good.';
  const contents = [text('The message ', name(id), ` ${effect} It failed with:`), errorText(error)];
  const choices = { [verb]: () => action('processor', processor, verb, id) };
  openDialog(`${verb} a message of`, processor.name, contents, choices, verb === 'Retry' ? 'main' : 'danger');
}

/** @param {{ name: string }} counter */
export function addTo(counter) {
  const amount = field(1);
  openDialog('Add to', counter.name, labelled('Amount', amount), {
    Add: () => action('counter', counter, 'add', amount.value),
  });
  amount.select();
}

/** @param {Picture['members'][number]} member */
export function drain(member) {
  const [verb, effect, words] = member.drain
    ? ['Undrain', 'It takes work again.', ['undo']]
    : ['Drain', 'It hands over all that it runs, and takes nothing new. It stays in the cluster.', []];
  // By address, since several members may have one name.
  openDialog(verb, member.name, text(effect), { [verb]: () => action('drain', { name: member.address }, ...words) });
}

/** @param {string} cluster */
export async function forcePrimary(cluster) {
  const answer = await send(crypto.randomUUID(), action('force-primary', { name: cluster }));
  if (answer.state !== 'done' || !answer.plan) return notify({ state: 'refused', message: answer.message });
  const { seen, paragraphs } = answer.plan;
  const typed = field('');
  const contents = [answer.message, ...paragraphs].map((paragraph) => text(name(paragraph)));
  const choices = { Force: () => ({ ...action('force-primary', { name: cluster }, typed.value), seen }) };
  const confirmation = labelled("To go on, type the cluster's name", typed);
  openDialog('Force a primary view in', cluster, [contents, confirmation], choices, 'danger');
}
