// Writes what one-host.test.ts and backup.test.ts open: write-fixtures.js NEW_FOLDER. Run it once for each new format.
import { execFile } from 'node:child_process';
import { cpSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Channel } from 'coterie';
import { DomainHost } from 'coterie/domain';
import { temporaryHome } from 'coterie/testing';
import { services } from './services.js';

const folder = process.argv[2];
// This throws if the folder exists, so that an earlier release's is not written to.
mkdirSync(folder);
const home = temporaryHome();

const alone = new Channel();
await alone.connect('fixture');
await services(alone).write();
await alone.close();
cpSync(join(alone.status().storage.path, 'log'), join(folder, 'home/log'), { recursive: true });

const voter = new Channel({ name: 'a', voters: ['a'], dataDir: join(home.path, 'data') });
await voter.connect('fixture');
await services(voter).write();
// As a power cut would leave it, before it has a domain.
cpSync(join(voter.dataDir, 'journal'), join(folder, 'data/journal'));
const host = new DomainHost(voter, { fixed: true });
await host.ready();
const { hash } = await host.upload('Hello');
await host.update(() => ({ page: { $content: hash } }));
const command = join(import.meta.dirname, '../../dist/src/cli/main.js');
await promisify(execFile)(process.execPath, [command, 'backup', join(folder, 'backup'), '--cluster', 'fixture']);
await voter.close();
