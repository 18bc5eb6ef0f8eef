// The small parts that sections and dialogs are made of.
/** @import { Content } from './dom.js' */
import { element } from './dom.js';

/** @typedef {'plain' | 'accent' | 'good' | 'warn' | 'bad'} Tone */

/**
 * Keeps a right-to-left name from reordering the text around it.
 * @param {string} text
 */
export const name = (text) => element('bdi', {}, text);

/** @param {string} text */
export const title = (text) => element('strong', {}, name(text));

/** @param {Content[]} contents */
export const faint = (...contents) => element('span', { class: 'faint' }, contents);

/** @param {string | number} value */
export const code = (value) => element('code', {}, typeof value === 'number' ? value.toLocaleString('en') : value);

/** @type {(text: string, tone?: Tone) => HTMLElement} */
export const chip = (text, tone = 'plain') => element('span', { class: `chip ${tone}` }, name(text));

/** @param {Content[]} contents */
export const chips = (...contents) => element('div', { class: 'chips' }, contents);

/** @param {Content[]} contents */
export const buttons = (...contents) => element('div', { class: 'actions' }, contents);

/**
 * An error, whole.
 * @param {string} text
 */
export const errorText = (text) => element('p', { class: 'error' }, name(text));

/**
 * The time of day, with the date unless it is today's.
 * @param {string} iso
 */
export function time(iso) {
  const date = new Date(iso);
  const today = date.toDateString() === new Date().toDateString();
  const day = today ? '' : `${date.toLocaleDateString('en-GB', { day: 'numeric', month: 'short' })} `;
  return element('time', { datetime: iso, title: date.toString() }, day + date.toLocaleTimeString('en-GB'));
}

/**
 * With `whyNot` it does nothing. It is not `disabled`, as that would take the focus away from it.
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {{ subject?: string, whyNot?: string | undefined }} options `subject` tells it from its like in other rows.
 */
export function button(label, onclick, { subject, whyNot } = {}) {
  const attributes = {
    'aria-label': subject && `${label} ${subject}`,
    'aria-disabled': Boolean(whyNot),
    title: whyNot,
  };
  return Object.assign(element('button', { type: 'button', ...attributes }, label), {
    onclick: whyNot ? null : onclick,
  });
}

/** @type {(text: string, count?: number) => HTMLElement} */
export const heading = (text, count) =>
  element('h2', {}, text, count !== undefined && [' ', element('span', { class: 'count' }, count)]);

/**
 * Each cell carries its column's title, which a narrow screen shows beside it.
 * @param {string[]} columns
 * @param {{ key: string, cells: Content[] }[]} rows
 */
export function table(columns, rows) {
  const titles = columns.map((text) => element('th', { scope: 'col', 'aria-label': !text && 'Actions' }, text));
  const body = rows.map(({ key, cells }) =>
    element(
      'tr',
      { 'data-key': key },
      cells.map((cell, index) => element('td', { 'data-label': columns[index] }, element('div', {}, cell))),
    ),
  );
  const head = element('thead', {}, element('tr', {}, titles));
  return element('div', { class: 'scroll' }, element('table', {}, head, element('tbody', {}, body)));
}

/**
 * A heading and a table, or nothing if there are no rows.
 * @param {string} text
 * @param {string[]} columns
 * @param {{ key: string, cells: Content[] }[]} rows
 * @param {number} total With those that are not listed.
 * @returns {Content}
 */
export function section(text, columns, rows, total = rows.length) {
  const more = total > rows.length && element('p', { class: 'empty' }, `And ${total - rows.length} more.`);
  return total > 0 && [heading(text, total), table(columns, rows), more];
}
