// The files of macOS and Windows, as far as Linux can imitate them.
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { open, rename } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test, vi } from 'vitest';
import { lockFolder } from '../../src/disk/lock.ts';
import { RealFiles, syncFolder } from '../../src/disk/real-files.ts';
import { temporaryFolder } from '../support/processes.ts';

vi.mock('node:fs/promises', async (original) => {
  const real = await original();
  return { ...real, open: vi.fn(real.open), rename: vi.fn(real.rename) };
});

const coded = (code: string) => Object.assign(new Error(code), { code });

function on(system: string) {
  const platform = vi.spyOn(process, 'platform', 'get').mockReturnValue(system);
  onTestFinished(() => platform.mockRestore());
  return temporaryFolder();
}

test('on Windows a file is renamed once the virus scanner has let go of it', async () => {
  const folder = on('win32');
  const files = new RealFiles(folder);
  writeFileSync(join(folder, 'draft'), '');
  rename.mockRejectedValueOnce(coded('EPERM')).mockRejectedValueOnce(coded('EBUSY'));
  await promisify(files.rename).call(files, 'draft', 'log');
  expect(readdirSync(folder)).toEqual(['log']);
});

test('on Windows a folder is synced where the file system allows it, and a failing disk is still an error', async () => {
  const folder = on('win32');
  await syncFolder(folder);
  expect(open).toHaveBeenLastCalledWith(folder, 'r+');
  open.mockResolvedValueOnce({ sync: () => Promise.reject(coded('EIO')), close: async () => {} });
  await expect(syncFolder(folder)).rejects.toThrow('EIO');
});

test("on macOS a folder is in use while the kernel's lock is held, though no socket answers", async () => {
  const folder = on('darwin');
  mkdirSync(join(folder, 'lock'));
  open.mockRejectedValueOnce(coded('EAGAIN'));
  await expect(lockFolder(folder)).rejects.toThrow('is in use');
  const release = await lockFolder(folder);
  await release();
  expect(readdirSync(join(folder, 'lock'))).toEqual([]);
});
