// The commands about content.
import { open, rm, stat } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { CoterieError, usageError } from '../../../common/errors.ts';
import { readHash } from '../../../domain/config/config.ts';
import { verified } from '../../../domain/content/content-store.ts';
import { show } from '../../output.ts';
import { type DomainFlags, management } from './reach.ts';

/** `coterie domain upload FILE`. */
export async function upload(file: string, flags: DomainFlags): Promise<void> {
  await open(file).then((handle) => handle.close(), fileError);
  const found = await stat(file);
  if (!found.isFile()) throw usageError(`${file} is not a file`);
  show(flags, await management(flags).upload(file, found.size), ({ hash }) => [hash]);
}

/** `coterie domain download HASH FILE`. */
export async function download(given: string, file: string, flags: DomainFlags): Promise<void> {
  const hash = readHash(given);
  if (!hash) throw usageError('Content is named by its SHA-256 hash: 64 hex digits');
  const client = management(flags);
  const target = (await open(file, 'wx').catch(fileError)).createWriteStream();
  try {
    await pipeline(
      verified(await client.download(hash), hash, () => {}),
      target,
    );
  } catch (error) {
    target.destroy();
    await rm(file);
    throw error instanceof CoterieError
      ? error
      : new CoterieError('NETWORK', `The download failed: ${(error as Error).message}`);
  }
  show(flags, { hash, size: target.bytesWritten }, () => []);
}

function fileError(error: Error): never {
  throw usageError(error.message);
}
