// Writes the data folders that formats.test.ts opens: make-fixture.js NEW_FOLDER. Run it once for each new format.
import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Channel } from 'coterie';
import { DomainHost } from 'coterie/domain';

const folder = process.argv[2];

async function start(name, options) {
  const channel = new Channel({ name, voters: ['m'], dataDir: join(folder, name) });
  const host = new DomainHost(channel, options);
  await channel.connect('fixture');
  await host.ready();
  return { channel, host };
}

const electFirst = `${folder}.yaml`;
writeFileSync(electFirst, 'threads: 1\n');
const master = await start('m', { fixed: true, electFirst });
rmSync(electFirst);
const backup = await start('h', { backup: true });
const { hash } = await master.host.upload('Hello');
await Promise.all([once(backup.host, 'config'), master.host.update(() => ({ threads: 8, page: { $content: hash } }))]);
await Promise.all([once(backup.host, 'config'), master.host.rollback(1)]);
await backup.channel.close();
await master.channel.close();
