/** @import { Action } from '../actions.ts' */
/** @import { Content } from './dom.js' */
/** @import { Answer } from './send.js' */
import { draw, element } from './dom.js';
import { button, name } from './parts.js';
import { send } from './send.js';

// A held key would open a dialog, confirm it, and begin again.
addEventListener('keydown', (event) => event.repeat && event.key === 'Enter' && event.preventDefault(), true);

/**
 * Every action is confirmed in a dialog that names its subject, since rows move under the pointer as the cluster changes.
 * @param {string} title
 * @param {string} subject
 * @param {Content} contents
 * @param {Record<string, () => Action>} choices From the label of each button to what it asks for.
 * @param {'main' | 'danger'} tone Of the first button.
 */
export function openDialog(title, subject, contents, choices = {}, tone = 'main') {
  const opener = document.activeElement;
  const failure = element('p', { class: 'failure', role: 'alert' });
  const submits = Object.entries(choices).map(([label, actionOf], index) => {
    const submit = element('button', { class: index === 0 && tone }, label);
    // Enter in a field clicks the first.
    submit.onclick = () => form.reportValidity() && ask(crypto.randomUUID(), actionOf());
    return submit;
  });
  const close = button(submits[0] ? 'Cancel' : 'Close', () => dialog.close());
  const row = element('div', { class: 'buttons' }, submits, close);
  const heading = element('h2', { id: 'dialog-title' }, title, ' ', name(subject));
  const form = element('form', {}, heading, element('div', { class: 'fields' }, contents, failure, row));
  const dialog = element('dialog', { 'aria-labelledby': heading.id }, form);

  /** @type {(id: string, action: Action) => Promise<void>} */
  async function ask(id, action) {
    if (form.ariaBusy) return;
    // Nothing is disabled meanwhile, so the focus stays where it is.
    form.ariaBusy = 'true';
    failure.textContent = '';
    close.textContent = 'Close';
    const answer = await send(id, action);
    form.ariaBusy = null;
    if (!dialog.open || (answer.state === 'done' && !answer.failed)) {
      dialog.close();
      return notify(answer);
    }
    failure.replaceChildren(name(textOf(answer)));
    if (answer.state === 'done' || answer.state === 'refused') return form.querySelector('input')?.focus();
    // To confirm anew might do it twice.
    const again = answer.state === 'lost' ? button('Ask for the outcome', () => ask(id, action)) : undefined;
    row.replaceChildren(...(again ? [again] : []), close);
    (again ?? close).focus();
  }

  form.onsubmit = (event) => event.preventDefault();
  dialog.onclose = () => {
    dialog.remove();
    if (!opener?.isConnected) document.querySelector('main')?.focus({ preventScroll: true });
  };
  document.querySelector('dialog')?.close();
  document.body.append(dialog);
  dialog.showModal();
  if (!form.querySelector('input, select')) close.focus();
}

/**
 * Tells an outcome at the foot of the page, until the next or until it is dismissed.
 * @param {Answer} [answer]
 */
export function notify(answer) {
  draw('notice', answer, (answer) => {
    if (!answer) return false;
    const tone = answer.state !== 'done' || answer.failed ? 'bad' : answer.warning ? 'warn' : 'good';
    const dismiss = button('Dismiss', () => notify());
    return element('div', { class: `banner ${tone}` }, element('p', {}, name(textOf(answer))), dismiss);
  });
}

/** @param {Answer} answer */
function textOf(answer) {
  if (answer.state === 'done') return [answer.message, answer.warning].filter(Boolean).join('. ');
  if (answer.state === 'refused') return answer.message;
  return `The outcome is unknown: it may have been done, or may yet be. ${answer.message}. Look before you repeat it.`;
}
