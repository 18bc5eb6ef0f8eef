import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { type Browser, chromium } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { clusterFor, consoleOf } from '../cli/support.ts';
import { packed } from '../support/packed.ts';
import { temporaryFolder } from '../support/processes.ts';

const coterie = packed();
const HOSTILE = '<img src=x onerror=alert(1)>';
const YEARLY = '0 0 1 1 *';

let browser: Browser;
beforeAll(async () => {
  const executablePath = process.env.PATH.split(delimiter)
    .map((folder) => join(folder, 'chromium'))
    .find(existsSync);
  if (!executablePath) throw new Error('These tests need chromium on the PATH');
  browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
});
afterAll(() => browser?.close());

/** Opens the console of a cluster. The test fails if the page throws, or asks for anything from elsewhere. */
async function open(cluster, options = {}) {
  const { url, child } = await consoleOf(cluster);
  const context = await browser.newContext(options);
  context.setDefaultTimeout(60_000);
  const page = await context.newPage();
  const faults = [];
  page.on('pageerror', ({ message }) => faults.push(message));
  page.on('console', (message) => message.text().includes('Content Security Policy') && faults.push(message.text()));
  page.on('request', (request) => request.url().startsWith(url) || faults.push(request.url()));
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  await page.goto(url);
  const dialog = page.getByRole('dialog');
  const button = (name: string) => page.getByRole('button', { name, exact: true });
  const press = (name: string) => button(name).click();
  return {
    url,
    child,
    page,
    dialog,
    button,
    press,
    text: (selector: string) => expect.poll(() => page.locator(selector).innerText()),
    column: (section: string, number: number) =>
      expect.poll(() => page.locator(`#${section} td:nth-child(${number})`).allTextContents()),
    focus: () =>
      expect.poll(() => page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.tagName)),
    /** Opens the dialog of a row, and confirms it. */
    async confirm(verb: string, subject: string) {
      await press(`${verb}… ${subject}`);
      await press(verb);
      await dialog.waitFor({ state: 'detached' });
    },
  };
}

test('the page shows the cluster live, with names as text, and marks the leader', async () => {
  const cluster = clusterFor(coterie);
  const services = ['singleton', 'lock', 'processor', 'map'].map((kind) => [kind, HOSTILE]);
  const options = { roles: [HOSTILE], meta: { [HOSTILE]: HOSTILE } };
  const a = await cluster.join('a', { ...options, services: [...services, ['semaphore', 'exports', 3]] });
  await cluster.join(HOSTILE, { ...options, services: [...services, ['election', 'default']] });
  const { page, dialog, text, column, press, confirm } = await open(cluster);

  await column('members', 1).toEqual(['acoordinator', `${HOSTILE}leader`]);
  await column('locks', 2).toEqual(['1 of 1', '1 of 3']);
  await column('locks', 4).toEqual([HOSTILE, '']);
  await column('maps', 2).toEqual(['2']);
  await text('.state').toBe('Healthy');
  await text('#findings').toBe('');

  await press(`Settings… ${HOSTILE}`);
  await dialog.getByLabel('Value').fill('1000');
  await press('Set');
  await text('dialog .failure').toContain('from 1 to 256');
  await dialog.getByLabel('Value').fill('3');
  await press('Set');
  await column('processors', 3).toEqual([`a (2)${HOSTILE} (1)`]);
  await confirm('Deactivate', HOSTILE);
  await text('#findings').toContain(`The processor ${HOSTILE} is deactivated`);
  await text('.state').toBe('Warnings');
  await confirm('Activate', HOSTILE);
  await column('processors', 2).toEqual(['active']);

  a.child.kill('SIGKILL');
  await column('members', 1).toEqual([`${HOSTILE}leadercoordinator`]);
  await column('singletons', 2).toEqual([HOSTILE, HOSTILE]);
  await text('#timeline').toMatch(/crash.*a gone.*suspended is over.*join/s);
  expect(await page.locator('img').count()).toBe(1);
});

test('a quorum leaves the policy alone, as with the command, and a preferred member is picked from a list', async () => {
  const cluster = clusterFor(coterie);
  const services = [
    ['singleton', 'chosen', 'youngest'],
    ['singleton', 'placed', { position: 1, prefer: ['gone'] }],
  ];
  await cluster.joinAll(['a, Inc.', 'b'], { services });
  const { dialog, text, column, press, confirm } = await open(cluster);
  await column('singletons', 2).toEqual(['b', 'b']);
  const { token } = await cluster.json('singleton', 'placed');

  await press('Quorum… placed');
  await dialog.getByRole('textbox').fill('2');
  await press('Set quorum');
  await column('singletons', 4).toEqual(['by function', 'prefer gone; else position 1; quorum 2 (set)']);
  expect(await cluster.json('singleton', 'placed')).toMatchObject({ token });
  await press('Quorum… chosen');
  await press('Set quorum');
  await text('dialog .failure').toBe((await cluster.json('singleton', 'chosen', 'quorum', '1')).error.message);
  await press('Close');

  await press('Policy… placed');
  expect(await dialog.getByRole('textbox').count()).toBe(0);
  const first = dialog.getByLabel('Choice 1');
  expect(await first.locator('option').allTextContents()).toEqual(['a, Inc.', 'b', 'gone (no provider now)']);
  await dialog.getByLabel('Choice 2').selectOption('a, Inc.');
  await press('Set policy');
  await text('#notice').toMatch(/placed runs on a, Inc.*quorum 2.*Preferred, but no provider now: gone/);
  await confirm('Resign', 'placed');
  await column('singletons', 2).toEqual(['b', 'b']);
  await press('Policy… placed');
  await press('Restore default');
  await column('singletons', 4).toEqual(['by function', 'prefer gone; else position 1']);
});

test('cron jobs and drains are operated, and what fails is a finding', async () => {
  const cluster = clusterFor(coterie);
  const shards = ['shards', 'tenants', 8];
  await cluster.join('a', { services: [shards, ['cron', 'report', YEARLY]] });
  await cluster.join('b', { services: [shards] });
  const { text, column, press, confirm } = await open(cluster);

  await confirm('Run', 'report');
  await text('#findings').toMatch(/The cron job report failed on a.*disk/);
  await text('.state').toBe('Problems');
  await confirm('Run', 'report');
  await column('crons', 2).toEqual(['running']);
  await confirm('Abort', 'report');
  await column('crons', 2).toEqual(['idle']);
  await press('History… report');
  await text('dialog').toMatch(/aborted.*failed.*disk/s);
  await press('Close');
  await confirm('Pause', 'report');
  await column('crons', 2).toEqual(['paused']);
  await confirm('Resume', 'report');

  await confirm('Drain', 'a');
  await text('#notice').toContain('No member is left to run: cron report');
  await column('shards', 4).toEqual(['a (drained)b (8)']);
  await text('#findings').toContain('The cron job report runs nowhere: every provider is drained');
  await confirm('Undrain', 'a');
  await column('shards', 4).toEqual(['a (4)b (4)']);
  await text('.state').toBe('Healthy');
});

test('every failed message can be reached, with its whole error and the outcome of a retry', async () => {
  const cluster = clusterFor(coterie);
  const messages = ['first', 'second'].map((word) => `${'very '.repeat(80)}long ${word}`);
  const settings = { messages, tasks: 2, maxAttempts: 1, together: 2 };
  await cluster.join('a', { services: [['processor', 'forwarder', settings]] });
  const { page, text, column, press, confirm } = await open(cluster);
  await column('messages', 2).toEqual(['failed', 'failed']);
  const { failed } = await cluster.json('processor', 'forwarder');
  const errors = page.locator('#messages .error');
  expect((await errors.allInnerTexts()).sort()).toEqual(messages);
  expect(await errors.evaluateAll((all) => all.filter((one) => one.scrollHeight > one.clientHeight))).toEqual([]);

  await confirm('Discard', failed[1].id);
  await press(`Retry… ${failed[0].id}`);
  await press('Retry');
  await text('dialog .failure').toBe(`${failed[0].id} failed again. ${failed[0].error}`);
  await press('Close');
  await column('messages', 2).toEqual(['failed again']);
});

test('a page whose console, or whose members, are paused looks out of date', async () => {
  const cluster = clusterFor(coterie);
  const a = await cluster.join('a', { services: [['counter', 'jobs', 1]] });
  // The console itself would wait a minute for a member, which is as long as this test waits for the page.
  const { child, button, text } = await open(cluster);
  for (const [paused, headline] of [
    [child, 'The console does not answer'],
    [a.child, 'a has fallen silent'],
  ]) {
    await text('.state').toBe('Healthy');
    paused.kill('SIGSTOP');
    await text('#outage').toContain(headline);
    await text('.state').toBe('Out of date');
    expect(await button('Add… jobs').isDisabled()).toBe(true);
    paused.kill('SIGCONT');
  }
  await text('#outage').toBe('');
  child.kill('SIGTERM');
  await text('#outage').toContain('The console has stopped');
});

test('an action is applied once, whatever becomes of its answer, and with seven tabs open', async () => {
  const cluster = clusterFor(coterie);
  await cluster.join('a', { services: [['counter', 'jobs', 0]] });
  const { url, page, text, column, press, confirm } = await open(cluster);
  let answersToLose = 1;
  await page.route('**/actions', async (route) => {
    const response = await route.fetch();
    await (answersToLose-- > 0 ? route.abort() : route.fulfill({ response }));
  });
  await confirm('Add', 'jobs');
  await text('#notice').toContain('jobs is now 1');

  answersToLose = Infinity;
  await press('Add… jobs');
  await press('Add');
  await text('dialog .failure').toContain('The outcome is unknown');
  expect(await page.locator('dialog button').allInnerTexts()).toEqual(['Ask for the outcome', 'Close']);
  await page.unrouteAll();
  await press('Ask for the outcome');
  await text('#notice').toContain('jobs is now 2');

  for (let tab = 0; tab < 6; tab++) {
    const other = await page.context().newPage();
    await other.goto(url);
    await other.locator('#counters td').first().waitFor();
  }
  await page.bringToFront();
  await confirm('Add', 'jobs');
  await column('counters', 2).toEqual(['3']);
  expect(await cluster.json('counter', 'jobs')).toMatchObject({ value: 3 });
});

test('when a member dies with an action in hand, the page says that the outcome is unknown', async () => {
  const cluster = clusterFor(coterie);
  const a = await cluster.join('a', { services: [['singleton', 'mailer', undefined, 'slow to stop']] });
  const { page, text, press } = await open(cluster);
  await press('Resign… mailer');
  await press('Resign');
  await expect.poll(() => a.lines).toContain('stopping');
  a.child.kill('SIGKILL');
  await text('dialog .failure').toContain('The outcome is unknown');
  expect(await page.locator('dialog button').allInnerTexts()).toEqual(['Close']);
});

test('at 390 px all is in sight, and the keyboard holds no surprise', async () => {
  const cluster = clusterFor(coterie);
  const long = 'a-name-with-no-space-'.replaceAll('-', '_').repeat(5);
  const services = [
    ['singleton', long],
    ['cron', 'report', YEARLY],
    ['processor', 'forwarder', { messages: [long], maxAttempts: 1 }],
    ['counter', 'jobs', 0],
  ];
  await cluster.join(long, { services });
  const { page, dialog, button, text, column, press, focus } = await open(cluster, {
    viewport: { width: 390, height: 800 },
  });
  const { keyboard } = page;
  const outOfSight = () =>
    page
      .locator('button, select, input, td, .banner, bdi')
      .evaluateAll((all) => all.filter((one) => one.getBoundingClientRect().right > 390).map((one) => one.outerHTML));
  await column('messages', 2).toEqual(['failed']);
  await press(`Policy… ${long}`);
  await dialog.getByLabel('Choose the provider').selectOption('prefer');
  expect(await outOfSight()).toEqual([]);
  await keyboard.press('Escape');

  await text('#outage').toBe('');
  await button('Add… jobs').focus();
  for (let repeat = 0; repeat < 8; repeat++) await keyboard.down('Enter');
  await keyboard.up('Enter');
  await keyboard.type('1,5');
  await keyboard.press('Tab');
  await keyboard.press('Enter');
  await text('dialog .failure').toBe('add takes a whole number, not "1,5"');
  await focus().toBe('INPUT');
  await keyboard.press('Control+A');
  await keyboard.type('2');
  await keyboard.down('Enter');
  await focus().toBe('Add… jobs');
  for (let repeat = 0; repeat < 8; repeat++) await keyboard.down('Enter');
  await keyboard.up('Enter');
  expect(await dialog.count()).toBe(0);

  // A row arrives above the one that has the focus.
  await cluster.run('counter', 'first', 'add', '7');
  await column('counters', 2).toEqual(['7', '2']);
  await focus().toBe('Add… jobs');
});

/** A member that hears no other, and is primary if it is the only voter. */
const voter = (voters: string[]) => ({ voters, dataDir: temporaryFolder(), failureTimeoutMs: 4000, cutOff: true });

test('a split is a banner with both sides, and two primary views are an alarm', async () => {
  const cluster = clusterFor(coterie);
  await cluster.join('a', voter(['a']));
  await cluster.join('b', voter(['b', 'x', 'y']));
  const { page, text } = await open(cluster);
  await text('#findings').toMatch(/split into \[a\] and \[b\]\. \[b\] may not act.*lacks x, y/);
  await text('.state').toBe('Problems');
  expect(await page.getByRole('button', { name: 'Force' }).count()).toBe(0);

  await cluster.join('c', voter(['c']));
  await text('.alarm').toMatch(/2 views are primary at once.*\[[ac]\] and \[[ac]\]/);
  await text('.state.bad').toBe('Two leaders');
});

test('with no leader the page says why, and to force a view it names who will vote', async () => {
  const cluster = clusterFor(coterie);
  const { dialog, text, press } = await open({ start: (...args) => cluster.start(...args, '--timeout-ms', '5000') });
  await text('#outage').toContain('No member answers');

  await cluster.join('a', voter(['a', 'b', 'c']));
  await text('#findings').toMatch(/No leader.*lacks b, c/);
  await text('#members').toContain('Voters that are missing: b, c');
  await press('Force primary…');
  await text('dialog').toMatch(/two leaders.*Afterwards the voters are: a\./s);
  await dialog.getByRole('textbox').fill('yes');
  await press('Force');
  await text('dialog .failure').toContain('nothing was forced');
  await dialog.getByRole('textbox').fill(cluster.env.COTERIE_CLUSTER);
  await press('Force');
  await text('.state').toBe('Healthy');
});
