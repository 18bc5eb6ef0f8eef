import { button, element, name } from './dom.js';

async function post(request, input, confirmation) {
  const response = await fetch('actions', { method: 'POST', body: JSON.stringify({ request, input, confirmation }) });
  if (response.status === 403) throw new Error(await response.text());
  const result = await response.json();
  if (!response.ok) throw new Error(result.error.message);
}

/**
 * Every action is confirmed in a dialog that names its subject, since rows move under the pointer as the cluster
 * changes. `choices` goes from the label of each button to what it does.
 */
function open(title, subject, contents, choices, tone = 'main') {
  const failure = element('p.failure', { role: 'alert' });
  const buttons = Object.entries(choices).map(([label, run], index) =>
    element(`button.${index === 0 ? tone : 'plain'}`, { run }, label),
  );
  const fields = element(
    'fieldset',
    contents,
    failure,
    element(
      'div.buttons',
      buttons,
      button('Cancel', () => dialog.close()),
    ),
  );
  const onsubmit = async (event) => {
    event.preventDefault();
    fields.disabled = true;
    try {
      await event.submitter.run();
      dialog.close();
    } catch (error) {
      failure.textContent = error.message;
      fields.disabled = false;
    }
  };
  const form = element('form', { onsubmit }, element('h2', element('span', title, ' ', name(subject))), fields);
  const dialog = element('dialog', { onclose: () => dialog.remove() }, form);
  document.body.append(dialog);
  dialog.showModal();
}

const labelled = (label, input) => element('label', element('span', label), input);
const numberInput = (value, min = '') => element('input', { type: 'number', step: 1, required: true, min, value });

export function resign({ name, kind }) {
  const text = element('p', 'The provider stops and goes to the back of the line, whatever the policy says.');
  open('Hand over', name, text, { Resign: () => post('singleton', { name, kind, change: { action: 'resign' } }) });
}

export function setPolicy({ name, kind, policy, providers, overridden }) {
  const send = (change) => post('singleton', { name, kind, change });
  const rules = { prefer: 'Prefer these members', position: 'By age', random: 'At random' };
  const options = Object.entries(rules).map(([value, label]) => element('option', { value }, label));
  const rule = element('select', options);
  rule.value = policy.prefer?.length ? 'prefer' : policy.random ? 'random' : 'position';
  const names = element('input', {
    value: (policy.prefer ?? []).join(', '),
    placeholder: providers.join(', '),
    required: true,
  });
  const position = numberInput(policy.position ?? 0);
  const quorum = numberInput(policy.quorum ?? 1, 1);
  const details = {
    prefer: labelled('Members, best first', names),
    position: labelled('Position: 0 is the oldest provider, -1 the youngest', position),
  };
  rule.onchange = () => {
    for (const [key, label] of Object.entries(details)) label.hidden = label.control.disabled = key !== rule.value;
  };
  rule.onchange();
  const chosen = () =>
    ({
      prefer: { prefer: names.value.split(',').filter((text) => text.trim()) },
      position: { position: position.valueAsNumber },
      random: { random: true },
    })[rule.value];
  open('Policy of', name, [labelled('Choose the provider', rule), Object.values(details), labelled('Quorum', quorum)], {
    'Set policy': () => send({ action: 'set', policy: { ...chosen(), quorum: quorum.valueAsNumber } }),
    ...(overridden && { 'Restore default': () => send({ action: 'default' }) }),
  });
}

export function toggle({ name, active }) {
  const [verb, text] = active
    ? ['Deactivate', 'Every task ends once its handler has, and messages wait in the store.']
    : ['Activate', 'The tasks start, and any failed message gets a fresh set of attempts.'];
  open(verb, name, element('p', text), {
    [verb]: () => post('processor', { name, change: { action: verb.toLowerCase() } }),
  });
}

export function resize({ name, tasks }) {
  const count = numberInput(tasks, 1);
  const send = (tasks) => post('processor', { name, change: { action: 'tasks', tasks } });
  open('Tasks of', name, labelled('Tasks in the whole cluster. Only one keeps messages in order', count), {
    'Set tasks': () => send(count.valueAsNumber),
    'Restore default': () => send(null),
  });
}

export function settleFailed(processor) {
  const [{ id, attempts, error }] = processor.failed;
  const send = (action) => post('processor', { name: processor.name, change: { action, id } });
  const text = element('p', 'The message ', name(id), ` failed ${attempts} times: `, name(error));
  open('A failed message of', processor.name, text, {
    Retry: () => send('retry'),
    'Discard for good': () => send('discard'),
  });
}

export function addTo({ name }) {
  const amount = numberInput(1);
  open('Add to', name, labelled('Amount', amount), { Add: () => post('counter', { name, add: amount.valueAsNumber }) });
}

export function forcePrimary({ cluster, risk, members }) {
  const typed = element('input', { required: true, autocomplete: 'off' });
  const view = element('p', 'The view: ', name(members.map((member) => member.name).join(', ')));
  const contents = [element('p', risk), view, labelled("To go on, type the cluster's name", typed)];
  const force = () => post('forcePrimary', { memberIds: members.map(({ id }) => id) }, typed.value.trim());
  open('Force a primary view in', cluster, contents, { Force: force }, 'danger');
}
