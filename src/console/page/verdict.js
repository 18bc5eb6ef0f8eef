// The top of the page: whether to believe it, and what is amiss.
/** @import { Picture } from '../picture.ts' */
/** @import { Content } from './dom.js' */
/** @import { Tone } from './parts.js' */
import { forcePrimary } from './actions.js';
import { element } from './dom.js';
import { button, faint, name } from './parts.js';

/** @typedef {{ headline: string, text: string }} Outage */

/** More would push the cluster off the screen. */
const MAX_SHOWN = 8;

/**
 * The badge beside the cluster's name. It is green only if there is nothing to say.
 * @type {(picture: Picture | undefined, outage: Outage | undefined) => [text: string, tone: Tone]}
 */
export function badgeOf(picture, outage) {
  if (outage) return picture ? ['Out of date', 'warn'] : ['No answer', 'bad'];
  if (!picture) return ['Connecting', 'plain'];
  const { findings, healthy } = picture.verdict;
  if (findings.some(({ check }) => check === 'two-primaries')) return ['Two leaders', 'bad'];
  if (findings.some(({ check }) => check === 'primary')) return ['No leader', 'bad'];
  if (!healthy) return ['Problems', 'bad'];
  return findings[0] ? ['Warnings', 'warn'] : ['Healthy', 'good'];
}

/** @param {{ cluster: string, badge: [string, Tone], view: number | undefined, answeredBy: string | undefined }} data */
export function top({ cluster, badge: [text, tone], view, answeredBy }) {
  return [
    element('img', { src: 'icon.svg', alt: '' }),
    element('h1', {}, faint('Coterie / '), name(cluster)),
    element('span', { class: `chip state ${tone}` }, text),
    answeredBy !== undefined && element('span', { class: 'source' }, `View ${view}, as `, name(answeredBy), ' sees it'),
  ];
}

/** @param {Outage | undefined} outage */
export function outageBanner(outage) {
  return outage && banner('bad', 'outage', outage.headline, outage.text);
}

/** @param {{ cluster: string, verdict: Picture['verdict'] | undefined, forcible: boolean }} data */
export function findings({ cluster, verdict, forcible }) {
  if (!verdict) return false;
  const shown = verdict.findings.slice(0, MAX_SHOWN).map(({ check, level, kind, name, message, help }) => {
    const tone = check === 'two-primaries' ? 'bad alarm' : level === 'problem' ? 'bad' : 'warn';
    const force = check === 'primary' && forcible && button('Force primary…', () => forcePrimary(cluster));
    const headline = [element('span', { class: 'level' }, level), ' ', withCode(message)];
    return banner(tone, `${check} ${kind} ${name}`, headline, help, force);
  });
  const more = verdict.findingsInAll - shown.length;
  return [
    shown,
    more > 0 && element('p', { class: 'empty' }, withCode(`And ${more} more: \`coterie status --json\`.`)),
  ];
}

/** @type {(tone: string, key: string, headline: Content, text: string, action?: Content) => HTMLElement} */
function banner(tone, key, headline, text, action) {
  const words = element('div', {}, element('strong', {}, headline), element('p', {}, withCode(text)));
  return element('div', { class: `banner ${tone}`, 'data-key': key }, words, action);
}

/**
 * Sets off the commands in a text.
 * @param {string} text
 */
function withCode(text) {
  return text.split(/`(coterie [^`]*)`/).map((part, index) => (index % 2 ? element('kbd', {}, part) : name(part)));
}
