import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { type Browser, chromium } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { clusterFor, consoleOf } from '../cli/support.ts';
import { packed } from '../support/packed.ts';

const coterie = packed();
const HOSTILE = '<img src=x onerror=alert(1)>';

let browser: Browser;
beforeAll(async () => {
  const executablePath = process.env.PATH.split(delimiter)
    .map((folder) => join(folder, 'chromium'))
    .find(existsSync);
  if (!executablePath) throw new Error('These tests need chromium on the PATH');
  browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
});
afterAll(() => browser?.close());

async function open(url: string) {
  const page = await browser.newPage();
  onTestFinished(() => page.close());
  page.setDefaultTimeout(60_000);
  const [errors, requests]: string[][] = [[], []];
  page.on('pageerror', ({ message }) => errors.push(message));
  page.on('console', (message) => message.text().includes('Content Security Policy') && errors.push(message.text()));
  page.on('request', (request) => requests.push(request.url()));
  await page.goto(url);
  const dialog = page.getByRole('dialog');
  return {
    page,
    dialog,
    errors,
    requests,
    text: (selector: string) => expect.poll(() => page.locator(selector).innerText()),
    column: (section: string, number: number) =>
      expect.poll(() => page.locator(`#${section} td:nth-child(${number})`).allTextContents()),
    press: (name: string) => page.getByRole('button', { name, exact: true }).click(),
  };
}

test('the page shows the cluster live, with names as text, and acts on it', async () => {
  const cluster = clusterFor(coterie);
  const services = [
    ['singleton', HOSTILE],
    ['counter', HOSTILE, 1],
    ['lock', HOSTILE],
    ['processor', HOSTILE],
  ];
  const [a] = await cluster.joinAll(['a', 'b', HOSTILE], { services, roles: [HOSTILE], meta: { [HOSTILE]: HOSTILE } });
  const { url } = await consoleOf(cluster);
  const { page, dialog, errors, requests, text, column, press } = await open(url);

  await column('members', 2).toEqual(['acoordinator', 'b', HOSTILE]);
  await column('singletons', 2).toEqual(['a']);
  await column('locks', 3).toEqual(['2']);
  await text('#banners').toBe('');

  await press('Add…');
  await dialog.getByLabel('Amount').fill('39');
  await press('Add');
  await column('counters', 2).toEqual(['42']);

  await press('Policy…');
  await dialog.getByLabel('Choose the provider').selectOption('prefer');
  await dialog.getByLabel('Members, best first').fill(`${HOSTILE}, b`);
  await press('Set policy');
  await column('singletons', 2).toEqual([HOSTILE]);
  await press('Resign…');
  await press('Resign');
  await column('singletons', 2).toEqual(['b']);
  await press('Policy…');
  await press('Restore default');
  await column('singletons', 2).toEqual(['a']);

  await press('Tasks…');
  await dialog.getByRole('spinbutton').fill('1000');
  await press('Set tasks');
  await text('dialog .failure').toContain('from 1 to 256');
  await dialog.getByRole('spinbutton').fill('3');
  await press('Set tasks');
  await column('processors', 4).toEqual([`a × 1b × 1${HOSTILE} × 1`]);
  await press('Deactivate…');
  await press('Deactivate');
  await column('processors', 2).toEqual(['deactivated']);
  await press('Activate…');
  await press('Activate');
  await column('processors', 2).toEqual(['active']);

  a.child.kill('SIGKILL');
  await column('members', 2).toEqual(['bcoordinator', HOSTILE]);
  await column('locks', 2).toEqual(['b']);
  await text('#timeline').toMatch(/crash.*a gone.*join/s);

  expect(await page.locator('main img').count()).toBe(0);
  expect(errors).toEqual([]);
  expect(requests.filter((request) => !request.startsWith(url))).toEqual([]);
});

test('banners tell of no answer, of a view that is not primary, and of the end of the console', async () => {
  const cluster = clusterFor(coterie, { COTERIE_QUORUM: '2' });
  const { url, child } = await consoleOf(cluster);
  const { dialog, errors, text, press } = await open(url);
  await text('#banners').toContain('No member answers');

  await cluster.join('a', { failureTimeoutMs: 4000 });
  await text('#banners').toMatch(/not primary.*1 of the 2/s);
  await press('Force primary…');
  await text('dialog').toContain('two leaders');
  await dialog.getByRole('textbox').fill('yes');
  await press('Force');
  await text('dialog .failure').toContain('nothing was forced');
  await dialog.getByRole('textbox').fill(cluster.env.COTERIE_CLUSTER);
  await press('Force');
  await text('#banners').toBe('');

  child.kill('SIGTERM');
  await text('#banners').toContain('The console has stopped');
  expect(errors).toEqual([]);
});
